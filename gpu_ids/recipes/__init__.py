"""Recipes that repeat five published studies, each in a module of its own.

A recipe holds a paper's figures and claims, and two ways to run its study: as published, and
leak-free (with nothing learned from the test rows).
"""

from gpu_ids.errors import InputError, nearest_name
from gpu_ids.recipes import (
    binary_classifiers,
    cluster_vote,
    ensemble_selection,
    lite_forest,
    stacking,
)
from gpu_ids.recipes.base import Recipe

RECIPES = {
    paper.RECIPE.name: paper.RECIPE
    for paper in (cluster_vote, lite_forest, stacking, binary_classifiers, ensemble_selection)
}


def get_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"no recipe is called '{name}'. {nearest_name(name, RECIPES)}")
    return RECIPES[name]
