// Every formula, by the name that Python asks for. Each file ends with a list of its own.
#pragma once

#include "formulas/cross_entropy.hpp"
#include "formulas/deviance.hpp"
#include "formulas/divergence.hpp"
#include "formulas/links.hpp"
#include "formulas/log_link.hpp"
#include "formulas/margin.hpp"
#include "formulas/multiclass.hpp"
#include "formulas/penalties.hpp"
#include "formulas/relative.hpp"
#include "formulas/residual.hpp"
#include "formulas/root_mean_square.hpp"
#include "formulas/statistics.hpp"

// clang-format off
#define FL_FORMULAS(X)                                                                 \
  FL_RESIDUAL(X) FL_MARGIN(X) FL_CROSS_ENTROPY(X) FL_LOG_LINK(X) FL_DEVIANCE(X)        \
  FL_RELATIVE(X) FL_ROOT_MEAN_SQUARE(X) FL_STATISTICS(X) FL_LINKS(X) FL_PENALTIES(X)
#define FL_ROW_FORMULAS(X) FL_MULTICLASS(X) FL_DIVERGENCES(X) FL_ROW_LINKS(X)
// clang-format on
