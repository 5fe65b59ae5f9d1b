"""The training loop: steps, the held-out measure, early stopping and recovery from divergence."""

import math
import threading
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from dbsynth.errors import DbsynthError
from dbsynth.generators.rctgan.batches import Batches
from dbsynth.generators.rctgan.network import Critic, Generator, critic_loss, generator_loss
from dbsynth.generators.rctgan.settings import Settings
from dbsynth.generators.rctgan.transform import ModeTransform, Reals
from dbsynth.tokens import Tokens

BETAS = (0.5, 0.9)
CHECK_EVERY = 100  # steps
PROBE_ROWS = 4096
PROBE_UNITS = 256  # of the row, and of the context, that every unit is compared with
RARE_VARIANCE = 0.01  # keeps a rare mode's noise from ruling the measure
BLOW_UP = 10.0  # a measure this many times the untrained generator's is divergence
HARMLESS = 0.01  # unless the table has so little structure that the untrained one was nearly right
MOST_RESTARTS = 3

# Tables take turns on a GPU, which bounds its memory by the largest of them.
_GPU = threading.Lock()


class Adam:
    """Adam on all of a network's weights as one vector. torch.optim takes seconds to import."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = list(network.parameters())
        self.weights = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self.parameters)  # each becomes a view of the vector
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

    def step(self, loss: Tensor, rate: Tensor) -> None:
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, self.parameters)])
        self.mean.lerp_(gradient, 1 - BETAS[0])
        # The floor keeps the square of an idle weight out of the denormal range, where arithmetic crawls.
        self.square.lerp_(gradient.square_().add_(1e-16), 1 - BETAS[1])
        self.weights.addcmul_(self.square.rsqrt().mul_(self.mean), rate, value=-1)

    def restart(self, weights: Tensor) -> None:
        self.weights.copy_(weights)
        self.mean.zero_()
        self.square.zero_()


class Trainer:
    def __init__(self, batches: Batches, held_out: Batches, settings: Settings) -> None:
        self.batches, self.settings, self.random = batches, settings, batches.random
        given = batches.given.size + batches.askable
        self.generator = Generator(given, batches.made, settings, self.random)
        self.critic = Critic(given, batches.made, settings, self.random)
        self.generator_adam, self.critic_adam = Adam(self.generator), Adam(self.critic)
        self.average = self.generator_adam.weights.clone()
        self.pace = torch.ones((), device=self.random.device)  # scales both learning rates

        rows = torch.arange(PROBE_ROWS, device=self.random.device) % len(held_out.units)
        self.probe_context, real = held_out.encode(rows)
        self.probe_mean, self.probe_scale = real.mean(0), (real.var(0) + RARE_VARIANCE).rsqrt()
        context = _thinned(self.probe_context - self.probe_context.mean(0))
        context = context * (context.square().mean(0) + RARE_VARIANCE).rsqrt()
        self.probe_others = nn.functional.pad(context, (0, 1), value=1.0)  # the ones yield the means
        self.probe_moments = self._moments(real)

    def step(self) -> None:
        settings = self.settings
        size = max(settings.batch_size // settings.pack, 1) * settings.pack
        context, asked, real = self.batches.draw(size, int(size * settings.conditioned))
        given = torch.cat([context, asked], 1)
        fake, log_chances = self.generator(given)

        loss = critic_loss(self.critic, real, fake.detach(), given, settings.penalty, self.random)
        self.critic_adam.step(loss, self.pace * settings.critic_rate)
        loss = generator_loss(self.critic, fake, log_chances[:, : asked.shape[1]], given, asked)
        self.generator_adam.step(loss, self.pace * settings.generator_rate)
        self.average.lerp_(self.generator_adam.weights, 1 - settings.averaging)

    def run(self, steps: int) -> int:
        """Leaves the best averaged weights in the generator, and returns the step at which they were seen."""
        best, best_critic, best_step = self.average.clone(), self.critic_adam.weights.clone(), 0
        untrained = lowest = self.measure()
        done, stale, restarts = 0, 0, 0
        while done < steps and stale < self.settings.patience:
            # The rates fall to nothing over the second half, which stills the two networks' circling.
            self.pace.fill_(min(1, 2 * (1 - done / steps)) / 4**restarts)
            for _ in range(count := min(CHECK_EVERY, steps - done)):
                self.step()
            measure = self.measure()
            if not measure < BLOW_UP * max(untrained, HARMLESS):  # also true of NaN
                restarts += 1
                if restarts > MOST_RESTARTS:
                    raise DbsynthError(
                        "rctgan's training diverged, even at lower learning rates.\nLower generator_rate "
                        "and critic_rate under [rctgan] in the config, or pass --generator tree."
                    )
                self.generator_adam.restart(best)
                self.critic_adam.restart(best_critic)
                self.average.copy_(best)
                continue
            done, stale = done + count, stale + 1
            if measure < lowest:
                lowest, stale, best_step = measure, 0, done
                best, best_critic = self.average.clone(), self.critic_adam.weights.clone()
        self.generator_adam.restart(best)
        return best_step

    @torch.no_grad()
    def measure(self) -> float:
        """How far the averaged generator's means and pairwise moments lie from those of held-out rows."""
        weights, current = self.generator_adam.weights, self.generator_adam.weights.clone()
        weights.copy_(self.average)
        fake, _ = self.generator(nn.functional.pad(self.probe_context, (0, self.batches.askable)))
        weights.copy_(current)
        distance = (self._moments(fake) - self.probe_moments).square().mean()
        return float(distance) if self.average.isfinite().all() else math.nan

    def _moments(self, rows: Tensor) -> Tensor:
        rows = (rows - self.probe_mean) * self.probe_scale
        return rows.T @ torch.cat([_thinned(rows), self.probe_others], 1) / len(rows)

    def layers(self) -> tuple[Reals, ...]:
        """The generator's weights as the sampler wants them, without the conditional vector's."""
        linears = self.generator.first, *self.generator.blocks, self.generator.last
        layers = [torch.cat([layer.weight, layer.bias[None]]).detach().cpu().numpy() for layer in linears]
        start = self.batches.given.size
        return np.delete(layers[0], slice(start, start + self.batches.askable), axis=0), *layers[1:]


def _thinned(units: Tensor) -> Tensor:
    return units[:, :: units.shape[1] // PROBE_UNITS + 1]


def learn(
    training: tuple[Tokens, Tokens],
    held_out: tuple[Tokens, Tokens],
    transforms: tuple[ModeTransform, ModeTransform],
    settings: Settings,
    steps: int,
    seed: int,
    device: str,
) -> tuple[tuple[Reals, ...], int]:
    """Each pair is the context's and the rows'. Returns the generator's layers, and the steps behind them."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    # Tables train side by side, and a sum split among threads would depend on their number.
    torch.set_num_threads(1)
    with nullcontext() if device == "cpu" else _GPU, torch.enable_grad():
        random = torch.Generator(device).manual_seed(seed)
        batches = (Batches(*part, *transforms, random) for part in (training, held_out))
        trainer = Trainer(next(batches), next(batches), settings)
        best_step = trainer.run(steps)
        return trainer.layers(), best_step
