"""The ways of looking at a series. To add one, write its file and list it here."""

from neuroevo.detectors.views.base import View
from neuroevo.detectors.views.calendar import Calendar
from neuroevo.detectors.views.points import Points
from neuroevo.detectors.views.prediction import Prediction
from neuroevo.detectors.views.season import Season
from neuroevo.detectors.views.shape import Shape
from neuroevo.detectors.views.statistics import Statistics
from neuroevo.detectors.views.together import Together

VIEWS: tuple[type[View], ...] = (Points, Prediction, Season, Calendar, Shape, Statistics, Together)
