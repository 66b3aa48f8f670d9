// Every formula, by the name that Python asks for: the losses, other functions, and curvatures.
#pragma once

#include "losses/cross_entropy.hpp"
#include "losses/curvature.hpp"
#include "losses/deviance.hpp"
#include "losses/links.hpp"
#include "losses/log_link.hpp"
#include "losses/margin.hpp"
#include "losses/multiclass.hpp"
#include "losses/penalties.hpp"
#include "losses/relative.hpp"
#include "losses/residual.hpp"
#include "losses/root_mean_square.hpp"
#include "losses/statistics.hpp"

// clang-format off
#define FL_FORMULAS(X)               \
  X(SquaredError)                    \
  X(AbsoluteError)                   \
  X(Huber)                           \
  X(PseudoHuber)                     \
  X(LogCosh)                         \
  X(Quantile)                        \
  X(SeveralQuantiles)                \
  X(Expectile)                       \
  X(EpsilonInsensitive)              \
  X(SquaredEpsilonInsensitive)       \
  X(ZeroOne)                         \
  X(Perceptron)                      \
  X(Hinge)                           \
  X(SquaredHinge)                    \
  X(ModifiedHuber)                   \
  X(Exponential)                     \
  X(Logistic)                        \
  X(Focal)                           \
  X(SquareFocal)                     \
  X(BinaryCrossEntropy)              \
  X(PoissonLogLink)                  \
  X(GammaLogLink)                    \
  X(TweedieLogLink)                  \
  X(MidTweedieLogLink)               \
  X(PoissonDeviance)                 \
  X(GammaDeviance)                   \
  X(MidTweedieDeviance)              \
  X(TweedieDeviance)                 \
  X(SquaredLogError)                 \
  X(AbsolutePercentageError)         \
  X(FullRangeSquare)                 \
  X(RootMeanSquareSlope)             \
  X(BinaryLogLoss)                   \
  X(BinaryBrier)                     \
  X(Deviation)                       \
  X(Mismatch)                        \
  X(Identity)                        \
  X(Exp)                             \
  X(Sigmoid)                         \
  X(Ramp)                            \
  X(ElasticNet)                      \
  X(Shrinkage)                       \
  X(One)                             \
  X(CurvedSquaredError)              \
  X(CurvedExpectile)                 \
  X(CurvedLogistic)                  \
  X(CurvedExponential)               \
  X(CurvedMidTweedieLogLink)         \
  X(CurvedHuber)                     \
  X(CurvedPseudoHuber)               \
  X(CurvedLogCosh)                   \
  X(CurvedAbsoluteError)             \
  X(CurvedQuantile)                  \
  X(CurvedSeveralQuantiles)          \
  X(CurvedEpsilonInsensitive)        \
  X(CurvedSquaredEpsilonInsensitive) \
  X(CurvedSquaredHinge)              \
  X(CurvedModifiedHuber)             \
  X(CurvedHinge)                     \
  X(CurvedPerceptron)                \
  X(CurvedFocal)                     \
  X(CurvedSquareFocal)               \
  X(CurvedPoissonLogLink)            \
  X(CurvedGammaLogLink)              \
  X(CurvedTweedieLogLink)

#define FL_ROW_FORMULAS(X)   \
  X(SoftmaxCrossEntropy)     \
  X(CategoricalCrossEntropy) \
  X(MulticlassHinge)         \
  X(Brier)                   \
  X(Softmax)
// clang-format on
