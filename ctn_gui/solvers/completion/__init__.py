"""The completion methods that the CTN paper compares with."""

from ctn_gui.solvers.completion.als import RingAlternatingLeastSquares
from ctn_gui.solvers.completion.bcpf import BayesianCP
from ctn_gui.solvers.completion.trlrf import LowRankFactors
from ctn_gui.solvers.completion.tt_wopt import WeightedTrain

SOLVERS = (
    RingAlternatingLeastSquares,
    WeightedTrain,
    LowRankFactors,
    BayesianCP,
)
