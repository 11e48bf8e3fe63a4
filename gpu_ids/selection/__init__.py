"""The built-in feature selectors. ``SELECTORS`` maps the name in a spec to its class."""

from gpu_ids.selection.anova import Anova
from gpu_ids.selection.auto import Auto
from gpu_ids.selection.base import Selector
from gpu_ids.selection.baselines import All, Listed, RandomSubset
from gpu_ids.selection.boruta import Boruta
from gpu_ids.selection.correlation import Correlation
from gpu_ids.selection.forest import ForestImportance
from gpu_ids.selection.intervals import ChiSquared, InfoGain, MutualInformation
from gpu_ids.selection.lasso import Lasso
from gpu_ids.selection.lightgbm import LightGBMImportance
from gpu_ids.selection.mrmr import MRMR
from gpu_ids.selection.pca import PCA
from gpu_ids.selection.permutation import Permutation
from gpu_ids.selection.rfe import RecursiveElimination
from gpu_ids.selection.shap import Shap
from gpu_ids.selection.stepwise import Stepwise
from gpu_ids.selection.uncorrelated import Uncorrelated
from gpu_ids.selection.vote import Vote
from gpu_ids.selection.wrapper import Wrapper

SELECTORS: dict[str, type[Selector]] = {
    "all": All,
    "random": RandomSubset,
    "list": Listed,
    "correlation": Correlation,
    "chi2": ChiSquared,
    "info-gain": InfoGain,
    "mutual-info": MutualInformation,
    "anova": Anova,
    "mrmr": MRMR,
    "lasso": Lasso,
    "forest": ForestImportance,
    "lightgbm": LightGBMImportance,
    "shap": Shap,
    "permutation": Permutation,
    "rfe": RecursiveElimination,
    "boruta": Boruta,
    "wrapper": Wrapper,
    "vote": Vote,
    "uncorrelated": Uncorrelated,
    "pca": PCA,
    "stepwise": Stepwise,
    "auto": Auto,
}
