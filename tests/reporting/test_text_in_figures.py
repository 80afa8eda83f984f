"""TensorBoard shows these same pictures, under tags that are ours."""

import numpy as np
from matplotlib.text import Text

import neuroevo
from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.models import DPCNetwork
from neuroevo.reporting.files import save_figure
from neuroevo.reporting.network_figure import network_figure
from neuroevo.reporting.timeline import timeline_figure
from neuroevo.tasks import InputTable, Recording

# As mathematics, this is an error.
NAME = r"cost in $\nonsense{$ <b>"


def test_a_column_name_is_drawn_as_written(tmp_path):
    synapses = [{"from": "x0", "to": "y", "weight": 1.0}]
    spec = neuroevo.Search(1).ask()[0].to_dict() | {"neurons": {}, "synapses": synapses, "threshold": 1.0}
    table = InputTable((0,), np.zeros(1), np.ones(1))
    detector = DPCDetector(DPCNetwork.from_dict(spec), table, np.zeros(0))
    recording = Recording(np.arange(30.0)[:, None], 0, np.array([[20, 22]]))
    for figure in (network_figure(spec, [NAME]), timeline_figure(detector, recording, [NAME], "title")):
        save_figure(tmp_path / "figure.png", figure)
        assert NAME in [text.get_text() for text in figure.findobj(Text)]
