"""The constants of `prune`, each with its reason. Losses are in nats for one row."""

from typing import NamedTuple


class Patience(NamedTuple):
    """Training ends when the loss fell too little over the last `steps`.

    That is less than `of_gap` of what it has still to fall, or `of_gain` of all that it has fallen.
    """

    steps: int
    of_gap: float
    of_gain: float


# When a size is as good as the best.
OF_GAIN = 0.005  # Training leaves differences in proportion to all that there is to learn.
SMALL = 0.1  # It leaves this much anyway, and a smaller gain is no structure.
OF_SMALL_GAIN = 0.01  # But where the whole gain is a few nats, a real factor gains less than that.
ERRORS = 2  # standard errors
MAJOR_SHARE = 0.9  # of the gain, for the major latents of counts and images
CLIFF = 3  # tolerances. If the last latent gains so much, none of them is minor.

# How long each size trains.
PERIOD = 100  # steps between measurements, each of which costs about as much as ten
LEAST_FALL = 0.02  # A smaller one is within the jitter of the weights.
WIDE = Patience(200, 0, 0.015)  # A narrower model learns faster, so the wide one needn't finish.
BRIEF = Patience(200, 0.3, 0.001)  # A spare latent is soon made up for.
UNFOLDING = Patience(500, 0.08, 0.001)  # A bent surface is slow to lie flat.
MANY = 2_000  # images, from which a model goes on learning for far longer than a search takes
UNFOLDING_IMAGES = Patience(500, 0.08, 0.005)  # So with many, any size gains that much.
LAST = Patience(100, 0, 0.002)  # With no latent, only each column's noise is left to learn.
MEAN_ROWS = 20_000  # Of pixels, only their mean is, and this many give it within a tolerance.
FINAL = Patience(200, 0, 0.002)  # The model that is handed over.
FINAL_RATE = 0.5  # of Adam's, for that model
SIZES_IN_MAX_STEPS = 8  # One size gets this part of `max_steps`.
USUAL_STEPS = 4_000  # What that comes to by default.
FEWEST_STEPS = 300  # With fewer at a size, no patience above can run out.

# The prior on the decoder's weights, which is chosen on held-out rows.
STRENGTHS = (1.0, 8.0, 64.0, 512.0)  # The last leaves next to nothing but the linear part.
TRIAL_STEPS = 300  # enough for the non-linear part to show whether it helps

# The model of a table that the linear model has counted.
NEARLY_LINEAR = 64.0  # the strength of that prior
MOSTLY_NUMBERS = 0.75  # of the columns. With more categories, the network makes a better model.
LITTLE_LOST = 0.02  # of the information, to gaps and ties. With less, training would add nothing.

# Which sizes are tried.
LEAST_WIDTH = 16  # The spare latents must be there to catch what is not linear.
SPARE = 1.5  # The width over the linear count, likewise.
CURVED = 4  # Images with more strong components for each dimension need far fewer latents.
LEVELLED = 0.8  # Unless the answer is within this share of the width, the loss may still fall.
FIRST_DROP = 1 / 8  # of the size, at least, until a drop does harm
DROP_WHILE_GAINING = 1 / 4  # Likewise, while each drop lowers the loss.
SIZES_BEYOND = 3  # the answer, that are worth measuring one by one
SINGLY = 32  # Up to this size, a drop of several that does harm is tried again one at a time.
IDLE_KL = 0.02  # Latents that carry less are dropped together.
LOST = 5  # tolerances. With two sizes this far above the target, no smaller one will reach it.
FAR = 20  # Likewise for one size.
FOLDED = 0.88  # Means that fill under this share of their dimensions lie on a bent surface.
THIN = 0.75  # Under this share, that surface's dimension is reported.
NEIGHBORS = (5, 20)  # the fewest and the most, from which that dimension is estimated
ROWS_FOR_A_NEIGHBOR = 16  # Among few rows, twenty neighbours reach right round a bend.

# The prior that is fitted to the latents.
FEW_LATENTS = 12  # With more, the rows allow a mixture hardly more than one component.
PRIOR_REACH = 3.0  # A fitted prior gains no more, so a worse size needs none.
SAMPLE_ROWS = 1_500  # enough for its 24 components

# The range on few images, where a network needs spare latents for the bends that it can't learn.
ENOUGH_IMAGES = 10_000  # Below this the answer falls, at most as the root of their number.
OF_DIMENSION = 0.5  # It stays above this share of the neighbours' estimate, which noise raises.

# How many folds are used.
FEWEST_TO_SEARCH = 20  # rows, of which four are held out
FEWEST_ROWS = 100  # held out. With fewer, even a sharp answer may be luck.
FEWEST_UNITS = 50  # With fewer groups or stretches held out, the standard errors are guesses.
STEPS_FOR_FOLDS = 12_000  # about half a minute
