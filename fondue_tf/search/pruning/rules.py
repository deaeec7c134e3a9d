"""The constants of `prune`, each with its reason.

Losses are in nats for one row. A size is a number of latents, and the width is the size at which
pruning starts. The gain is how far the loss falls from that of a model with no latent. The
tolerance is how far above the best a loss may be and still count as equally good.
"""

from typing import NamedTuple


class Patience(NamedTuple):
    """A rule that ends training once the loss has fallen too little over the last `steps` steps.

    A fall is too little if it is less than the share `of_gap` of the distance that is left to the
    target loss, or less than the share `of_gain` of the gain so far.
    """

    steps: int
    of_gap: float
    of_gain: float


# When a size is as good as the best.

# The tolerance as a share of the gain. The differences that imperfect training leaves between sizes
# grow in proportion to the gain.
OF_GAIN = 0.005
# The difference, in nats, that training leaves between sizes even where `OF_GAIN` allows less. A
# total gain below this counts as no structure.
SMALL = 0.1
# The share of the gain that replaces `SMALL` where it is less. When the whole gain is a few nats, a
# real factor can gain less than `SMALL`.
OF_SMALL_GAIN = 0.01
# The number of standard errors within which a difference between two losses may be chance.
ERRORS = 2
# The share of the gain that the major latents of counts and images must make together.
MAJOR_SHARE = 0.9
# If the last latent gains more than this many tolerances, every latent counts as major.
CLIFF = 3

# How long each size trains.

# The steps between two measurements of the held-out loss. Each costs about as much as ten steps.
PERIOD = 100
# The smallest fall in the loss that counts, in nats. The jitter of the weights can cause less.
LEAST_FALL = 0.02
# The patience for the full-width model. It needn't converge, since narrower models learn faster.
WIDE = Patience(200, 0, 0.015)
# The patience after latents are dropped. If they were spare, the loss recovers quickly.
BRIEF = Patience(200, 0.3, 0.001)
# The patience when the latents lie on a bent surface, which training is slow to flatten.
UNFOLDING = Patience(500, 0.08, 0.001)
# The number of images above which a model keeps improving for far longer than a search lasts.
MANY = 2_000
# Replaces `UNFOLDING` with many images. Every size then keeps improving, so a larger fall is
# needed.
UNFOLDING_IMAGES = Patience(500, 0.08, 0.005)
# The patience for the model with no latent, which has only each column's noise to learn.
LAST = Patience(100, 0, 0.002)
# The number of images from which the mean image is estimated, for the loss with no latent. This
# many give that loss to within the tolerance.
MEAN_ROWS = 20_000
# The patience for the model that is handed over to the user.
FINAL = Patience(200, 0, 0.002)
# What Adam's learning rate is multiplied by for the model that is handed over.
FINAL_RATE = 0.5
# `max_steps` is divided by this to give the limit on the steps at one size.
SIZES_IN_MAX_STEPS = 8
# The limit on the steps at one size, with the default `max_steps`.
USUAL_STEPS = 4_000
# The lowest limit on the steps at one size that can give a trusted answer. With a lower one,
# training can end before the patiences above have shown that the loss has stalled.
FEWEST_STEPS = 300

# The prior on the decoder's weights, which is chosen on held-out rows.

# The strengths that are tried. The strongest leaves little but the decoder's linear part.
STRENGTHS = (1.0, 8.0, 64.0, 512.0)
# The steps for which each strength is tried: enough to show whether the non-linear part helps.
TRIAL_STEPS = 300

# The model that is handed over when the linear model has decided the size.

# The strength of the prior on its decoder's weights, which keeps the decoder nearly linear.
NEARLY_LINEAR = 64.0
# The share of the columns that the linear model must have read to overrule the network's count. It
# can't read categories, so a table with more of them is better modelled by the network.
MOSTLY_NUMBERS = 0.75
# The share of the columns' information that gaps and ties must lose for the model to be trained.
# Below it, training would add nothing to the factor analysis from which the model starts.
LITTLE_LOST = 0.02

# Which sizes are tried.

# The smallest starting width. It leaves spare latents for factors that a linear count misses.
LEAST_WIDTH = 16
# The starting width as a multiple of the rough count of factors, for the same reason.
SPARE = 1.5
# Images with more than this many strong principal components for each intrinsic dimension lie on a
# curved surface, and need far fewer latents than they have components.
CURVED = 4
# The share of the width that the answer may reach. Above it, a wider model may lower the loss.
LEVELLED = 0.8
# The smallest share of the latents that is dropped at once, until a drop raises the loss.
FIRST_DROP = 1 / 8
# Replaces `FIRST_DROP` for as long as each drop lowers the loss.
DROP_WHILE_GAINING = 1 / 4
# How many sizes above the answer are worth measuring one by one.
SIZES_BEYOND = 3
# Up to this size, any drop of several latents that misses the target loss is retried in smaller
# drops. Above it, only a drop that exceeds the whole tolerance is.
SINGLY = 32
# The mean KL, in nats, below which a latent is idle. Idle latents are dropped together.
IDLE_KL = 0.02
# Once two sizes in a row are this many tolerances above the target loss, no smaller size will reach
# the target. The smaller sizes are then trained only briefly.
LOST = 5
# Like `LOST`, in tolerances, but one size this far above the target is enough.
FAR = 20
# The posterior means lie on a bent surface if their intrinsic dimension is below this share of the
# size.
FOLDED = 0.88
# If that intrinsic dimension is below this share of the size, it is reported as `surface_dim`.
THIN = 0.75
# The fewest and the most neighbours from which the means' intrinsic dimension is estimated.
NEIGHBORS = (5, 20)
# One neighbour is used for every so many rows. Among few rows, twenty neighbours would reach right
# round a bend, and hide it.
ROWS_FOR_A_NEIGHBOR = 16

# The mixture prior that is fitted to the latents.

# The largest size that gets a mixture. With more latents, the rows support hardly more than one
# component.
FEW_LATENTS = 12
# The most nats that a mixture gains. None is fitted at a size that is further behind the best.
PRIOR_REACH = 3.0
# The number of training rows to which the mixture is fitted: enough for its 24 components.
SAMPLE_ROWS = 1_500

# The low end of the range for few images. A network then spends extra latents on the bends that it
# can't learn, so its answer is too high.

# With fewer images than this, more images would lower the answer. It falls at most in inverse
# proportion to the square root of their number.
ENOUGH_IMAGES = 10_000
# The answer is taken not to fall below this share of the images' intrinsic dimension. It is only a
# share because noise inflates the estimate of that dimension.
OF_DIMENSION = 0.5

# How many folds are used.

# The fewest rows that a search accepts. Four of them are then held out.
FEWEST_TO_SEARCH = 20
# The fewest held-out rows, over all folds, that settle an answer. With fewer, even a sharp answer
# may be luck.
FEWEST_ROWS = 100
# The fewest held-out groups or stretches of time that give reliable standard errors.
FEWEST_UNITS = 50
# The budget of steps for all folds together, which is about half a minute of training.
STEPS_FOR_FOLDS = 12_000
