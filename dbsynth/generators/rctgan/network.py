"""The two networks and their losses. B is the batch size, and H the width."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dbsynth.generators.rctgan.settings import Settings
from dbsynth.generators.rctgan.transform import ModeTransform

LEAK = 0.2


class Linear(nn.Module):
    """nn.Linear, started from a given random stream instead of the global one."""

    def __init__(self, inputs: int, outputs: int, random: torch.Generator) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        weight = torch.empty(inputs, outputs, device=random.device).uniform_(-bound, bound, generator=random)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(outputs, device=random.device))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight)


class Generator(nn.Module):
    """G(z, parents, conditional vector): a row that fits its context."""

    def __init__(self, given: int, rows: ModeTransform, settings: Settings, random: torch.Generator) -> None:
        super().__init__()
        self.rows, self.settings, self.random = rows, settings, random
        width = settings.width
        self.first = Linear(given + settings.noise, width, random)
        self.blocks = nn.ModuleList(Linear(width, width, random) for _ in range(settings.depth))
        self.last = Linear(width, rows.size, random)
        # Start at the marginals, so that training is spent on how the slots go together.
        self.last.bias.data[: rows.units] = torch.from_numpy(rows.unit_shares).float().log()

    def forward(self, given: Tensor) -> tuple[Tensor, Tensor]:
        """Takes (B, context + conditional vector). Returns rows (B, size) and log-chances (B, units)."""
        batch, random, units = len(given), self.random, self.rows.units
        noise = torch.randn(batch, self.settings.noise, generator=random, device=given.device)
        hidden = F.relu(self.first(torch.cat([given, noise], 1)))  # (B, H)
        for block in self.blocks:
            hidden = hidden + F.relu(block(hidden))
        # Units by rows: a softmax over a few modes is many times faster down columns than along rows.
        output = torch.addmm(self.last.bias[:, None], self.last.weight.T, hidden.T)  # (size, B)
        sizes = [slots * modes for slots, modes in self.rows.blocks]
        *logits, scalars = output.split([*sizes, len(output) - units])
        uniform = torch.rand(units, batch, generator=random, device=given.device).clamp_(1e-10, 1 - 1e-7)
        gumbels = uniform.log_().neg_().log_().neg_().split(sizes)

        one_hots, log_chances = [], []
        for block, logit, gumbel in zip(self.rows.blocks, logits, gumbels, strict=True):
            logit = logit.view(*block, batch)  # (slots, modes, B)
            noisy = logit + gumbel.view_as(logit)
            soft = torch.softmax(noisy / self.settings.temperature, 1)
            # Straight through: the critic sees one-hots like the real ones, and gradients follow `soft`.
            hard = noisy.detach() == noisy.detach().amax(1, keepdim=True)
            one_hots.append((soft + (hard.float() - soft.detach())).flatten(0, 1))
            log_chances.append(torch.log_softmax(logit, 1).flatten(0, 1))
        return torch.cat([*one_hots, torch.tanh(scalars)]).T, torch.cat(log_chances).T


class Critic(nn.Module):
    """C(rows, parents, conditional vector): one score for each pack of rows.

    CTGAN joins a pack into one long input. Here each row first meets its own context in shared layers,
    so what is learned about one place in the pack holds for all of them.
    """

    def __init__(self, given: int, rows: ModeTransform, settings: Settings, random: torch.Generator) -> None:
        super().__init__()
        self.pack, width = settings.pack, settings.width
        self.row = Linear(rows.size, width, random)
        self.given = Linear(given, width, random)
        self.each = Linear(width, width, random)
        self.together = Linear(width, width, random)
        self.score = Linear(width, 1, random)

    def forward(self, rows: Tensor, given: Tensor) -> Tensor:
        """Takes rows (B, size) and `self.given` of their context (B, H). Returns (B / pack, 1)."""
        hidden = F.leaky_relu(self.row(rows) + given, LEAK)  # (B, H)
        hidden = F.leaky_relu(self.each(hidden), LEAK)
        packs = hidden.view(-1, self.pack, hidden.shape[1]).sum(1)  # (B / pack, H)
        return self.score(F.leaky_relu(self.together(packs), LEAK))


def critic_loss(
    critic: Critic, real: Tensor, fake: Tensor, given: Tensor, penalty: float, random: torch.Generator
) -> Tensor:
    """The Wasserstein loss, with a penalty on slopes above 1 between real and generated rows."""
    seen = critic.given(given)
    mix = torch.rand(len(real), 1, generator=random, device=real.device)
    between = torch.lerp(real, fake, mix).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between, seen).sum(), between, create_graph=True)
    excess = F.relu(slope.reshape(len(real) // critic.pack, -1).norm(dim=1) - 1)
    return (critic(fake, seen) - critic(real, seen)).mean() + penalty * excess.square().mean()


def generator_loss(critic: Critic, fake: Tensor, log_chances: Tensor, given: Tensor, asked: Tensor) -> Tensor:
    """Fool the critic, and draw the mode that the conditional vector `asked` for."""
    return -critic(fake, critic.given(given)).mean() - (log_chances * asked).sum() / len(fake)
