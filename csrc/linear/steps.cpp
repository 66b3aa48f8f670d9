#include "linear/steps.hpp"

#include <algorithm>

namespace fusedloss {
namespace {

constexpr std::int64_t kPiece = 512;
constexpr std::ptrdiff_t kDouble = sizeof(double);

BlockStep pointwise_step(const Targets& targets, int order) {
  const Target& target = current_target();
  std::vector<Step> steps;
  for (const AnyLoss* loss : targets.losses)
    steps.emplace_back(target, std::get<PointwiseLoss>(*loss).formula, Scaling(), order);
  const Source y({targets.y, {}}, Traversal(targets.y), target);
  return [steps = std::move(steps), y, weight = targets.weight](const RowBlock& rows,
                                                                Tally& tally) {
    alignas(64) double staged[kPiece], values[kPiece];
    for (std::int64_t done = 0; done < rows.count; done += kPiece) {
      const std::int64_t first = rows.first + done, count = std::min(kPiece, rows.count - done);
      const double* own_y = y.read(staged, first, count);
      for (std::size_t k = 0; k < steps.size(); ++k) {
        Block<double> block{own_y,
                            rows.scores.data + k * rows.scores.step + done,
                            weight ? weight + first : nullptr,
                            values,
                            rows.slopes.data + k * rows.slopes.step + done,
                            nullptr,
                            std::size_t(count)};
        block.next_y = y.values.address_if_contiguous(first + count);
        if (!steps[k].run(block, tally.loss, tally))
          steps[k].rescue(block, tally.loss, tally, [](std::size_t) { return std::int64_t(-1); });
      }
    }
  };
}

BlockStep multiclass_step(const Targets& targets, std::int64_t classes, int order) {
  return [&targets, classes, order](const RowBlock& rows, Tally& tally) {
    const std::ptrdiff_t shape[] = {rows.count, classes},
                         strides[] = {kDouble, rows.scores.step * kDouble};
    const auto view = [&](const double* data, int rank) {
      return View{reinterpret_cast<char*>(const_cast<double*>(data)),
                  kFloat64,
                  false,
                  rank,
                  shape,
                  strides};
    };
    Arrays arrays{{targets.y.rows_from(rows.first, shape), {}},
                  {view(rows.scores.data, 2), {}},
                  {},
                  {},
                  {},
                  {}};
    if (targets.weight) arrays.weight.values = view(targets.weight + rows.first, 1);
    if (order > 0) arrays.grad = view(rows.slopes.data, 2);
    const Traversal traversal(view(rows.scores.data, 1));
    const Outcome outcome =
        std::get<MulticlassLoss>(*targets.losses[0]).evaluate(arrays, traversal, Reduction::kSum);
    tally.loss.add(outcome.value);
    tally.fault.add(outcome.fault);
  };
}

}  // namespace

Outcome linear_cost(const Design& design, const Targets& targets, std::int64_t outputs,
                    const double* parameters, double factor, double* gradient) {
  const auto* pointwise = std::get_if<PointwiseLoss>(targets.losses[0]);
  const int order = gradient != nullptr;
  BlockStep step =
      pointwise ? pointwise_step(targets, order) : multiclass_step(targets, outputs, order);
  if (targets.offset) {
    step = [&, of_scores = std::move(step)](const RowBlock& rows, Tally& tally) {
      for (std::int64_t k = 0; k < outputs; ++k) {
        const double* offset = targets.offset + k * design.rows + rows.first;
        double* scores = rows.scores.data + k * rows.scores.step;
        for (std::int64_t i = 0; i < rows.count; ++i) scores[i] += offset[i];
      }
      of_scores(rows, tally);
    };
  }
  const bool saturates = !pointwise || pointwise->formula.entry->saturates;
  const Tally tally =
      design.sweep({outputs, parameters, gradient, factor, saturates, std::move(step)});
  return tally.is_valid() ? Outcome{double(tally.loss.value() * factor)} : failure(tally.fault);
}

void linear_scores(const Design& design, std::int64_t outputs, const double* parameters,
                   double* scores) {
  design.sweep({outputs, parameters, nullptr, 1, false, [&](const RowBlock& rows, Tally&) {
                  for (std::int64_t k = 0; k < outputs; ++k)
                    std::copy_n(rows.scores.data + k * rows.scores.step, rows.count,
                                scores + k * design.rows + rows.first);
                }});
}

void transposed_product(const Design& design, std::int64_t outputs, const double* slopes,
                        double* to) {
  design.sweep({outputs, nullptr, to, 1, false, [&](const RowBlock& rows, Tally&) {
                  for (std::int64_t k = 0; k < outputs; ++k)
                    std::copy_n(slopes + k * design.rows + rows.first, rows.count,
                                rows.slopes.data + k * rows.slopes.step);
                }});
}

void curvature_product(const Design& design, std::int64_t outputs, const double* curvature,
                       bool is_coupled, const double* direction, double* to) {
  design.sweep(
      {outputs, direction, to, 1, false, [&](const RowBlock& rows, Tally&) {
         for (std::int64_t done = 0; done < rows.count; done += kPiece) {
           const std::int64_t count = std::min(kPiece, rows.count - done);
           const auto for_each_output = [&](const auto& visit) {
             for (std::int64_t k = 0; k < outputs; ++k) {
               const double* __restrict q = curvature + k * design.rows + rows.first + done;
               const double* __restrict u = rows.scores.data + k * rows.scores.step + done;
               double* __restrict slope = rows.slopes.data + k * rows.slopes.step + done;
               for (std::int64_t i = 0; i < count; ++i) visit(i, q[i], u[i], slope[i]);
             }
           };
           if (!is_coupled) {
             for_each_output([](auto, double q, double u, double& slope) { slope = q * u; });
             continue;
           }
           double mean[kPiece], total[kPiece];
           std::fill_n(mean, count, 0.0);
           std::fill_n(total, count, 0.0);
           for_each_output(
               [&](auto i, double q, double u, double&) { mean[i] += q * u, total[i] += q; });
           for (std::int64_t i = 0; i < count; ++i) mean[i] /= total[i] > 0 ? total[i] : 1;
           for_each_output(
               [&](auto i, double q, double u, double& slope) { slope = q * (u - mean[i]); });
         }
       }});
}

}  // namespace fusedloss
