"""Which of a fit's effects are told, and in what order. Words and pictures hold the same values still."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from steadfit.analysis.study import Study
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.models.hypotheses import test_terms
from steadfit.models.linear import SLOW
from steadfit.present.plots.features import Feature, at_average_partners
from steadfit.present.plots.linked import links_of
from steadfit.present.plots.scene import Scene
from steadfit.present.reporting.sentences import Sentence, sentence

CHANCE = 0.05  # of calling any effect clear when none is real
ROUNDING = 1e-9  # of the target's spread; in a perfect fit, nothing else can rule an effect out
FIRM = 10  # degrees of freedom of a coefficient
SLIGHT = 0.1  # of the largest effect; an interaction below that is a refinement, and no headline
MOST_HEADLINES = 5


@dataclass(frozen=True, eq=False)
class Effects:
    study: Study
    _sentences: dict[Feature, Sentence] = field(default_factory=dict)

    @once
    def scene(self) -> Scene:
        return Scene.of([self.study.lead])

    @once
    def tried(self) -> list[Feature]:
        """Those that vary. Columns that nearly determine each other count as one."""
        if not self.study.lead.encoding.terms:
            return []
        features = self.scene.linked_features(links_of(self.scene.profile))
        features = [
            each for each in features if all(len(axis.distinct(self.scene.rows)) > 1 for axis in each.axes)
        ]
        pairs = [each for each in features if each.by]
        return [at_average_partners(self.scene.profile, each, pairs) for each in features]

    @once
    def unclear(self) -> list[Feature]:
        """Those that chance could explain. The automatic model has kept no such terms."""
        is_untested = self.study.whole.choices or self.study.lead.errors_or_reason() == SLOW
        return [] if is_untested else [each for each in self.tried if not self._is_clear(each)]

    @once
    def clear(self) -> list[Feature]:
        """From the largest."""
        return sorted((each for each in self.tried if each not in self.unclear), key=lambda each: -each.size)

    @once
    def headlines(self) -> list[Feature]:
        large = (each for each in self.clear if not each.by or each.size >= SLIGHT * self.clear[0].size)
        sure = (each for each in large if self.sentence(each).is_sure)
        return list(islice(sure, MOST_HEADLINES)) or self.clear[:1]

    @property
    def smaller(self) -> list[Feature]:
        """Columns come before interactions."""
        return sorted(
            (each for each in self.clear if each not in self.headlines), key=lambda each: bool(each.by)
        )

    def sentence(self, feature: Feature) -> Sentence:
        if feature not in self._sentences:
            self._sentences[feature] = sentence(self.scene.profile, feature, self.study.lead_counts)
        return self._sentences[feature]

    def _is_clear(self, feature: Feature) -> bool:
        """By Bonferroni's rule: among many effects, some would pass a 5% test by luck."""
        fit, rounding = self.study.lead, ROUNDING * float(np.ptp(self.scene.rows.y))
        if isinstance(errors := fit.errors_or_reason(), str):
            return False
        if fit.goodness.rmse <= rounding:
            return feature.size > rounding
        each_side = (set(self.scene.profile.terms_with(feature.with_followers(a))) for a in feature.axes)
        terms, level = sorted(set.intersection(*each_side)), CHANCE / len(self.tried)
        columns = np.r_[tuple(fit.encoding.spans[k] for k in terms)]
        is_firm = errors.dfs[1 + columns] >= FIRM
        with suppress(DataError):
            if is_firm.any() and not fit.freedom:  # rare levels would drown the test of the others
                return errors.test(columns[is_firm]).p_value < level
            return test_terms(terms, errors, fit.encoding, fit.freedom).p_value < level
        return False
