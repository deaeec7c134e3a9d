"""Networks, covariances, likelihoods and the VAE that joins them."""

from fondue_tf import backend

backend.load()  # before anything else imports Keras, so that it starts in silence

from fondue_tf.models.autoencoder import Autoencoder
from fondue_tf.models.conv import ConvDecoder, ConvEncoder
from fondue_tf.models.covariance import Covariance
from fondue_tf.models.dense import DenseDecoder, DenseEncoder
from fondue_tf.models.diagonal import Diagonal
from fondue_tf.models.full import Full
from fondue_tf.models.likelihoods.base import Likelihood
from fondue_tf.models.likelihoods.fixed import Bernoulli, Gaussian
from fondue_tf.models.networks import Decoder, Encoder
from fondue_tf.models.random_projection import RandomProjection
from fondue_tf.models.rp_diagonal import RandomProjectionPlusDiagonal
from fondue_tf.models.vae import VAE

__all__ = [
    "VAE",
    "Autoencoder",
    "Bernoulli",
    "ConvDecoder",
    "ConvEncoder",
    "Covariance",
    "Decoder",
    "DenseDecoder",
    "DenseEncoder",
    "Diagonal",
    "Encoder",
    "Full",
    "Gaussian",
    "Likelihood",
    "RandomProjection",
    "RandomProjectionPlusDiagonal",
]
