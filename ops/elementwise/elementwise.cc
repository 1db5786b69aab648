#include "optest/ops/elementwise/elementwise.h"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "optest/base/parallel.h"
#include "optest/op/registry.h"
#include "optest/ops/elementwise/built_in.h"
#include "optest/tensor/convert.h"

namespace optest::elementwise {
namespace {

constexpr size_t kMaxOperands = 3;

// Reads blocks of the broadcast operands.
template <class T>
class BlockReader {
 public:
  explicit BlockReader(const Call& call) : signature_(call.signature) {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.inputs[i].present()) operands_[i] = call.inputs[i].broadcast_to(call.output().shape);
    }
  }

  // Calls visit(first, block) for the blocks of [begin, end).
  template <class Visitor>
  void walk(int64_t begin, int64_t end, Visitor visit) {
    for (int64_t first = begin; first < end; first += kBlockSize) {
      const int64_t count = std::min(kBlockSize, end - first);
      std::array<std::span<T>, kMaxOperands> in;
      for (size_t i = 0; i < kMaxOperands; ++i) {
        if (!operands_[i].present()) continue;
        in[i] = std::span(buffers_[i].data(), count);
        operands_[i].read(first, in[i]);
      }
      visit(first, BlockOf<T>{in[0], in[1], in[2], std::span(results_.data(), count), signature_});
    }
  }

 private:
  const Signature& signature_;
  std::array<Tensor, kMaxOperands> operands_;
  alignas(64) std::array<std::array<T, kBlockSize>, kMaxOperands> buffers_;
  alignas(64) std::array<T, kBlockSize> results_;
};

class FloatReference {
 public:
  FloatReference(const Description& description, const Call& call, const Contract& contract)
      : description_(description),
        call_(call),
        contract_(contract),
        own_limit_(contract.limit_for(description.name, call.signature.data_type())) {}

  void evaluate(int64_t begin, int64_t end, ReferenceSink& sink) const {
    std::array<double, kBlockSize> slack;
    BlockReader<double>(call_).walk(begin, end, [&](int64_t first, const Block& block) {
      sink.expect({first, block.y, compute(block, slack),
                   [&](int64_t index, double /*got*/) { return second_look(block, index); }});
    });
  }

 private:
  // Fills the block's results, and returns their slack.
  std::span<const double> compute(const Block& block, std::span<double> room) const {
    description_.reference(block);
    const bool fast = contract_.fast_math && description_.fast_math_slack;
    const double per_input = own_limit_.absolute_times_input.value_or(0);
    if (!description_.slack && !fast && per_input == 0) return {};
    const std::span<double> slack = room.first(block.size());
    const auto into = [&](std::span<double> out) {
      return Block{block.a, block.b, block.c, out, block.signature, block.y};
    };
    std::ranges::fill(slack, 0);
    if (description_.slack) description_.slack(into(slack));
    if (fast) {
      std::array<double, kBlockSize> more;
      description_.fast_math_slack(into(std::span(more.data(), block.size())));
      for (size_t i = 0; i < slack.size(); ++i) slack[i] += more[i];
    }
    if (per_input > 0) {
      // The judge multiplies all slack by the noise factor, which is not meant for this term.
      const double share = per_input / own_limit_.noise_factor.value_or(1);
      for (size_t i = 0; i < slack.size(); ++i) slack[i] += share * std::abs(block.a[i]);
    }
    return slack;
  }

  Alternatives second_look(const Block& block, int64_t index) const {
    const auto at = [&](std::span<const double> operand) {
      return operand.empty() ? 0 : operand[index];
    };
    const std::array<double, kMaxOperands> given = {at(block.a), at(block.b), at(block.c)};
    if (own_limit_.excludes(given[0])) return {Alternative::unjudged()};
    for (size_t i = 0; i < call_.inputs.size(); ++i) {
      const Tensor& input = call_.inputs[i];
      if (input.present() && own_limit_.excuses(input.dtype(), given[i])) {
        return {Alternative::unjudged()};
      }
    }
    Alternatives others;
    if (description_.alternatives) {
      others =
          description_.alternatives({given[0], given[1], given[2], call_.signature, contract_});
    }

    std::array<double, kMaxOperands> zeroed{};
    bool changed = false;
    for (size_t i = 0; i < kMaxOperands; ++i) {
      zeroed[i] = contract_.flushed(call_.signature.data_type(), given[i]);
      changed |= zeroed[i] == 0 && given[i] != 0;
    }
    if (changed) {
      double value = 0;
      double slack = 0;
      const auto one = [&](size_t i, std::span<const double> operand) {
        return std::span(&zeroed[i], operand.empty() ? 0 : 1);
      };
      compute({one(0, block.a), one(1, block.b), one(2, block.c), {&value, 1}, call_.signature},
              {&slack, 1});
      others.push_back({Alternative::Kind::kFlushed, value, slack});
    }
    return others;
  }

  const Description& description_;
  const Call& call_;
  const Contract& contract_;
  OperatorLimit own_limit_;
};

void evaluate_integers(const Description& description, const Call& call, int64_t begin, int64_t end,
                       ReferenceSink& sink) {
  const DType result_type = call.output().dtype;
  std::array<double, kBlockSize> reals;
  BlockReader<int64_t>(call).walk(begin, end, [&](int64_t first, IntegerBlock block) {
    block.reals = std::span(reals.data(), block.size());
    description.integer_reference(block);
    if (is_float(result_type)) {
      sink.expect({first, block.reals});
      return;
    }
    for (int64_t& result : block.y) result = wrap_to(result_type, result);
    sink.expect_integers(first, block.y);
  });
}

Reference make_reference(const Description& description, const Call& call,
                         const Contract& contract) {
  return flat_reference(call.output().shape, [&](int64_t begin, int64_t end, ReferenceSink& sink) {
    if (is_float(call.signature.data_type())) {
      FloatReference(description, call, contract).evaluate(begin, end, sink);
    } else {
      evaluate_integers(description, call, begin, end, sink);
    }
  });
}

void run_baseline(const Description& description, const Call& call, const Tensor& output) {
  parallel_ranges(output.size(), kPartSize, [&](int64_t begin, int64_t count) {
    BlockReader<float>(call).walk(begin, begin + count, [&](int64_t first, const auto& block) {
      description.baseline(block);
      output.write(first, std::span<const float>(block.y));
    });
  });
}

void run_kernel(const Description& description, const Launch& launch) {
  std::vector<npu::Global> windows = {launch.output};
  for (const npu::Global& input : launch.inputs) {
    windows.push_back(input.present() ? input.broadcast_to(launch.output.shape()) : input);
  }
  if (!launch.tiling.fixes_axes()) simplify_axes(windows);
  const npu::Global& output = windows.front();
  for_each_tile(launch.device, {output.shape()}, launch.tiling,
                [&](npu::Lanes& lanes, const Box& box) {
                  Operands operands{{}, launch.signature};
                  for (const npu::Global& input : std::span(windows).subspan(1)) {
                    operands.values.emplace_back();
                    if (input.present()) operands.values.back() = lanes.load(input.window(box));
                  }
                  lanes.store(output.window(box), description.kernel(operands));
                });
}

template <class T>
void visit_blocks(const Call& call, const std::function<void(const BlockOf<T>&)>& visit) {
  BlockReader<T>(call).walk(0, call.output().size(),
                            [&](int64_t, const BlockOf<T>& block) { visit(block); });
}

}  // namespace

const Value& Operands::operator[](size_t i) const {
  const std::optional<Value>& value = values.at(i);
  if (!value) throw std::logic_error("a kernel used an absent operand");
  return *value;
}

DTypes arithmetic_types() {
  using enum DType;
  return float_types() + DTypes{kInt8, kUInt8, kInt16, kInt32, kInt64};
}

Dims broadcast_inputs(const Signature& signature) {
  Dims shape;
  for (const std::optional<TensorSpec>& input : signature.inputs) {
    if (!input) continue;
    const std::optional<Dims> joint = broadcast_shapes(shape, input->shape);
    if (!joint) {
      throw Refusal(Cause::kShape, "the shapes {} and {} don't broadcast", shape_text(shape),
                    shape_text(input->shape));
    }
    shape = *joint;
  }
  return shape;
}

void for_each_block(const Call& call, const std::function<void(const Block&)>& visit) {
  visit_blocks(call, visit);
}

void for_each_block(const Call& call, const std::function<void(const IntegerBlock&)>& visit) {
  visit_blocks(call, visit);
}

namespace {

Operator operator_of(const Description& description) {
  const auto shared = std::make_shared<const Description>(description);
  Operator op{
      .name = description.name,
      .family = "elementwise",
      .inputs = description.inputs,
      .attributes = description.attributes,
      .dtypes = description.dtypes,
      .infer = [](const Signature& s) { return TensorSpec{s.data_type(), broadcast_inputs(s)}; },
      .reference =
          [shared](const Call& call, const Contract& contract) {
            return make_reference(*shared, call, contract);
          },
      .rule = [shared](const Signature&) { return shared->rule; },
      .kernel = [shared](const Launch& launch) { run_kernel(*shared, launch); },
      .usual_data =
          [shared](const Signature& signature, size_t input) {
            const DType dtype = signature.input(input).dtype;
            if (shared->data.empty() || !is_float(dtype)) return Pattern::ordinary(dtype);
            return shared->data[std::min(input, shared->data.size() - 1)];
          },
      .may_run_in_place = true,
      .probes = [shared](Probes& probes) { add_probes(*shared, probes); },
      .traits = {.elementwise = true},
  };
  if (description.baseline) {
    op.baseline = [shared](const Call& call, const Tensor& output) {
      run_baseline(*shared, call, output);
    };
  }
  if (description.adjust) description.adjust(op);
  return op;
}

}  // namespace

bool add(const Description& description) { return register_operator(operator_of(description)); }

bool add_built_in(const Description& description) {
  return register_built_in(operator_of(description));
}

void give_bool(Operator& op) {
  op.infer = [](const Signature& s) { return TensorSpec{DType::kBool, broadcast_inputs(s)}; };
  op.may_run_in_place = false;
}

}  // namespace optest::elementwise
