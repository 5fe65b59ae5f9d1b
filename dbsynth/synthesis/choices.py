"""Learns how rows choose the parents that do not own them."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
import pyarrow as pa

from dbsynth.arrays import follow, take
from dbsynth.planning.link_plan import filling_order
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.privacy.release import released
from dbsynth.rules.forests import Forest
from dbsynth.rules.lists import is_list
from dbsynth.schema import Link, Table, Use
from dbsynth.synthesis.association import coarsen, strongest_ties
from dbsynth.synthesis.counts import Counts
from dbsynth.synthesis.model import Choice, Clusters
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Slot, Tokens

DEEPEST = 255  # a deeper forest is cut there, since its levels are drawn one after another
CLUSTER_GROUPS = (14, 6, 6)  # for the three slots most tied to the context; their product fits one slot
LEAST_TIE, ECHO = 6.0, 0.7
# With no source to learn from: the shares of no parent and of one, and of a forest's levels.
GUESSED_PRESENCE, GUESSED_DEPTHS = (0.2, 0.8), (0, 0.25, 0.4, 0.25, 0.1)


def may_lack_parent(table: Table, link: Link) -> bool:
    return link.none is not None or any(table.by_name[column].nullable for column in link.columns)


def list_choices(plan: TablePlan) -> list[Choice]:
    """One choice for each link or polymorphic key, in the order they are made. Depth comes first."""
    groups: dict[object, list[Link]] = {}
    for link in sorted(filling_order(plan.structure), key=lambda link: link.use != Use.TREE):
        if link.use != Use.OWNER:
            groups.setdefault((link.when[0], link.columns) if link.when else link.name, []).append(link)
    return [Choice(tuple(links), may_lack_parent(plan.table, links[0])) for links in groups.values()]


def encode_choice(choice: Choice, world: SourceWorld, k: int) -> tuple[Choice, Slot, Tokens]:
    """The choice as the source's rows made it. A cluster is added later, once the parents have tokens."""
    link = choice.links[0]
    rows, kept_rows = world.tables[link.child], world.tables[link.parent].size
    parents = rows.parents[link.name]
    if link.when:
        arms = np.select(
            [rows.parents[arm.name] >= 0 for arm in choice.links], range(1, len(choice.links) + 1), 0
        )
        return choice, Slot(len(choice.links) + 1, len(choice.links) + 1), arms.astype(np.int16)
    if link.use == Use.TREE:
        tokens = np.minimum(Forest(parents).depths, DEEPEST) + 1
        owner = world.structure.tables[link.child].link_for(Use.OWNER)
        listed = bool(owner and is_list(parents, rows.parents[owner.name][: rows.frame.training]))
        return (
            replace(choice, listed=listed),
            Slot(int(tokens.max()) + 1 if len(tokens) else len(GUESSED_DEPTHS), 1),
            tokens.astype(np.int16),
        )
    if link.use == Use.KEPT:
        named = take(pa.array(np.arange(parents.max(initial=0) + 1)).cast(pa.string()), parents)
        shared = released(named, rows.frame.subjects, k)[: MAX_TOKENS - 2]
        favourites = np.sort(shared.cast(pa.int64()).to_numpy())
        others = np.delete(np.bincount(parents[parents >= 0], minlength=kept_rows), favourites)
        choice = Choice(choice.links, choice.nullable, favourites=favourites, others=Counts.of(others, k))
        return choice, Slot(len(favourites) + 2, len(favourites) + 2), favourite_tokens(favourites, parents)
    loops = link.parent == link.child and Forest(parents).looped
    return Choice(choice.links, choice.nullable, loops=loops), Slot(2, 2), (parents >= 0).astype(np.int16)


def favourite_tokens(favourites: Ints, parents: Ints) -> Tokens:
    tokens = np.ones(max(parents.max(initial=0), favourites.max(initial=0)) + 1, np.int64)
    tokens[favourites[favourites >= 0]] = np.flatnonzero(favourites >= 0) + 2
    return follow(tokens, parents).clip(0).astype(np.int16)


def counted_shares(choice: Choice, world: SourceWorld) -> np.ndarray:
    """The shares of a kept table's favourites among all rows, of which the training rows are a sample."""
    assert choice.favourites is not None
    children, total = world.children(choice.links[0]), world.tables[choice.links[0].child].frame.total
    tokens = favourite_tokens(choice.favourites, np.arange(len(children)))
    counts = np.bincount(tokens, children, len(choice.favourites) + 2)
    counts[0] = max(total - counts.sum(), 0) * choice.nullable
    return counts / max(counts.sum(), 1)


def guessed_shares(choice: Choice, slot: Slot) -> np.ndarray:
    if choice.links[0].use == Use.TREE and not choice.links[0].when:
        return np.array(GUESSED_DEPTHS)
    none, some = GUESSED_PRESENCE
    return np.array([none, *[some / (slot.size - 1)] * (slot.size - 1)])


def find_clusters(
    parents: Tokens,
    parent_slots: Sequence[Slot],
    context: Tokens,
    context_slots: Sequence[Slot],
    follows: Mask,
    fine: bool,
) -> Clusters | None:
    """Cluster the parents by what about them goes with a row's context, or with its sibling's parent."""
    ties = strongest_ties(parents, parent_slots, context, context_slots)
    later = np.flatnonzero(follows[1:]) + 1
    ties = np.maximum(ties, strongest_ties(parents[later], parent_slots, parents[later - 1], parent_slots))
    slots: list[int] = []
    while len(slots) < len(CLUSTER_GROUPS) and ties.max(initial=0) >= LEAST_TIE:
        slots.append(best := int(ties.argmax()))
        # What only echoes a chosen slot would add nothing to it.
        echoes = strongest_ties(parents, parent_slots, parents[:, [best]], [parent_slots[best]])
        ties -= ECHO * echoes.clip(0)
        ties[slots] = 0
    if not slots:
        return None
    # The strongest tie is the leading digit, so that a neighbouring cluster is a like one.
    sizes = CLUSTER_GROUPS[: len(slots)]
    parts = [
        coarsen(parents[:, at], parent_slots[at], sizes[i]) * prod(sizes[i + 1 :])
        for i, at in enumerate(slots)
    ]
    return Clusters(np.array(slots), tuple(parts), prod(sizes), prod(sizes[1:]) * fine)
