"""A study from its first round to its answer: the search, the extra rounds, the final list."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gpu_ids.candidates import Description
from gpu_ids.results.advice import ALL_ROWS, UNGROUPED, Recommendation
from gpu_ids.results.cells import Cell, Configuration, results_frame
from gpu_ids.results.recommendation import best_model, recommend
from gpu_ids.results.run import Run
from gpu_ids.results.summary import SEARCH_COLUMNS, Summariser
from gpu_ids.study import record
from gpu_ids.study.details import gather
from gpu_ids.study.folds import ALL_TRAINING
from gpu_ids.study.plan import Key, Plan
from gpu_ids.study.rounds import Rounds
from gpu_ids.study.schedule import Schedule
from gpu_ids.study.search import Search
from gpu_ids.study_options import BASELINE


class Inquiry:
    def __init__(self, plan: Plan, schedule: Schedule) -> None:
        self._plan, self._schedule, self._rounds = plan, schedule, Rounds(plan, schedule)
        self._search: Search | None = None

    def carry_out(self, out: Path | None) -> Run:
        plan = self._plan
        self._schedule.run(plan.first_jobs())
        self._settle()
        if plan.study.search and all(plan.table.labels[f.is_train].any() for f in plan.folds.first):
            self._find_size()
        return self._with_final_lists(self.so_far("finished", out))

    def so_far(self, state: str, out: Path | None) -> Run:
        plan, study, search = self._plan, self._plan.study, self._search
        cells, untimed = plan.cells(), plan.untimed_cells()
        done = {key: outcome.value for key, outcome in plan.outcomes.items() if outcome.value}
        notes = [*plan.facts.notes, *(note for cell in cells for note in cell.notes)]
        notes += [
            f"{key.model} on {key.selection} {status} in the search or an extra round, which "
            f"then stopped: {cell.row['reason']}"
            for cell in untimed
            if (status := cell.row["status"]) != "ok" and (key := cell.configuration)
        ]
        facts = replace(
            plan.facts,
            state=state,
            ended=record.now(),
            selections=self._selections(),
            cleaning=[
                record.cleaning(plan.table, fold, backend, done[Key(fold.number, backend)])
                for fold in plan.folds.first
                for backend in study.backends
                if Key(fold.number, backend) in done
            ],
            notes=list(dict.fromkeys(notes)),
            compile_s=sum(value.compile_s for value in done.values()),
            upload_s=sum(outcome.upload_s for outcome in plan.outcomes.values()),
            most_rounds=self._rounds.comparer.rounds[-1],
            untimed_cells=len(untimed),
            search=search.facts if search else None,
        )
        results, untimed_results = (results_frame(of, facts.synthetic) for of in (cells, untimed))
        curve = search.curve(untimed_results) if search else pd.DataFrame(columns=SEARCH_COLUMNS)
        summary, per_class, curve = (
            frame.assign(synthetic=facts.synthetic) for frame in (*self._summary(cells), curve)
        )
        run = Run(
            results, summary, per_class, facts, curve, untimed_results, out, gather(plan, cells)
        )
        return replace(run, facts=replace(facts, recommendations=recommend(run)))

    def _selections(self) -> dict[str, Description]:
        plan = self._plan
        added = {plan.found[1]: plan.selection(plan.found[1]).description} if plan.found else {}
        return plan.facts.selections | added

    def _summary(self, cells: list[Cell]) -> tuple[pd.DataFrame, pd.DataFrame]:
        plan, rounds = self._plan, self._rounds
        return Summariser(
            plan.study, self._selections(), plan.table, plan.folds.first, rounds.comparer
        ).summarise(cells, rounds.comparison)

    def _settle(self) -> None:
        """A random subset is no advice, so it gets no extra round."""
        plan, described = self._plan, self._selections()
        self._rounds.settle(
            Configuration(backend, label, model)
            for backend in plan.study.backends
            for model in plan.study.models
            for label in plan.selections_for(model)
            if label != BASELINE and not described[label].is_random
        )

    def _find_size(self) -> None:
        plan, backend = self._plan, self._plan.study.leading_backends[0]
        baselines = [cell for cell in plan.cells() if cell.configuration[:2] == (backend, BASELINE)]
        if not (model := best_model(self._summary(baselines)[0], plan.study)):
            return
        search = Search(plan, self._schedule, self._rounds, backend, model)
        search.run()
        if label := search.facts.selection:
            wanted = {
                (on, model): [*plan.selections_for(model), label] for on in plan.study.backends
            }
            self._schedule.run(
                plan.jobs(range(len(plan.folds.first)), wanted, again=model), "timing"
            )
            plan.found = model, label
        self._search = search
        self._settle()

    def _is_run_again(self, label: str) -> bool:
        return self._plan.facts.selections[label].is_ours and not self._plan.study.only

    def _with_needs(self, advice: Recommendation) -> Recommendation:
        table, needs = self._plan.table, defaultdict(list)
        if not advice.features:
            return advice
        for name in advice.features if table.needs else ():
            needs[table.needs.get(name, UNGROUPED)].append(name)
        frees = [group for group in dict.fromkeys(table.needs.values()) if group not in needs]
        advice = replace(advice, needs=dict(needs), frees=frees)
        if not table.costs:
            return advice
        cost = table.costs.of(map(table.names.index, advice.features))
        return replace(advice, cost=cost, cost_full=table.costs.of(range(len(table.names))))

    def _with_final_lists(self, run: Run) -> Run:
        """Each recommended selection, run on all the training rows as ``export`` would run it.

        The others keep the list of their most typical fit: one that cannot be exported, a recipe's,
        and the search's, whose smallest size leaves no room for a new ranking that nothing tested.
        """
        plan, recommendations = self._plan, []
        fold = 0 if plan.study.has_test else ALL_TRAINING
        for advice in run.facts.recommendations:
            label = advice.selection or ""
            if label in plan.lineup.selections and self._is_run_again(label):
                self._schedule.run(
                    plan.selection_jobs(fold, advice.backend, label), "the final list"
                )
                if (subset := plan.chosen(fold, advice.backend, label).value) and subset.kept:
                    best_first = sorted(
                        (plan.table.names[j] for j in subset.kept),
                        key=lambda name: -subset.scores.get(name, 0),
                    )
                    advice = replace(advice, features=best_first, features_from=ALL_ROWS)
            recommendations.append(self._with_needs(advice))
        return replace(run, facts=replace(run.facts, recommendations=recommendations))
