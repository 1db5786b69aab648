#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "case.pb.h"
#include "optest/io/text/text_format.h"
#include "optest/suite/case.h"
#include "optest/suite/combinations.h"

namespace optest {

// Internal: turns a `case` message into one Case for each combination of its alternatives.
class CaseBuilder {
 public:
  CaseBuilder(const pb::Case& message, Place place, Path file)
      : message_(message), place_(std::move(place)), file_(std::move(file)) {}

  // Throws Error, naming the line and the field.
  Case build(Combinations& combinations);

  int line() const { return place_.line(); }

 private:
  // Parses the chosen one of a field's alternatives, if it has any.
  template <class Values, class Parse>
  void pick(const Place& place, const char* field, const Values& values, Parse parse);
  // The same for a field that has one entry for all inputs, or one for each.
  template <class Parse>
  void pick_per_input(const char* field,
                      const google::protobuf::RepeatedPtrField<std::string>& values, size_t inputs,
                      Parse parse);

  Case start_case();
  void read_attributes(Case& test);
  void read_generator(Case& test);
  void read_aten_inputs(Case& test);
  void read_inputs(Case& test, bool from_golden);
  void read_input(const pb::Operand& operand, const Place& place, CaseInput& input,
                  std::optional<Dims>& shape, std::optional<DType>& dtype);
  void read_placement(const pb::Operand& operand, const Place& place, Placement& placement);
  void read_outputs(Case& test);
  void read_output(const pb::Operand& operand, const Place& place, size_t index, Case& test);
  void read_tiling(npu::Tiling& tiling);
  void read_judging(Case& test);

  const pb::Case& message_;
  Place place_;
  Path file_;
  Combinations* combinations_ = nullptr;
  std::map<std::pair<std::string, const Operator*>, std::vector<Case>> goldens_;
  std::map<std::string, std::vector<int>> attribute_entries_;  // the alternatives of each
};

}  // namespace optest
