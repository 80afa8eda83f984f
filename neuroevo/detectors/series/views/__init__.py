"""The ways of looking at a series. To add one, write its file and list it here."""

from neuroevo.detectors.series.views.base import View
from neuroevo.detectors.series.views.calendar import Calendar
from neuroevo.detectors.series.views.points import Points
from neuroevo.detectors.series.views.prediction import Prediction
from neuroevo.detectors.series.views.season import Season
from neuroevo.detectors.series.views.shape import Shape
from neuroevo.detectors.series.views.statistics import Statistics
from neuroevo.detectors.series.views.together import Together

VIEWS: tuple[type[View], ...] = (Points, Prediction, Season, Calendar, Shape, Statistics, Together)
