#include "caffe/ops/map/map_program.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

namespace caffe::ops {
namespace {

class MapAssembler {
 public:
  MapAssembler(const MapCall& call, MapProgram& program)
      : call_(call),
        program_(program),
        terms_(call.formula.terms),
        uses_(terms_.size()),
        last_use_(terms_.size(), -1),
        places_(terms_.size(), -1),
        logistic_slopes_(terms_.size()) {
    // Registers are numbered first, and no term takes more than one.
    program_.places = call.formula.size();
  }

  void Assemble(bool fuses_logistics) {
    CountUses();
    for (int term = 0; fuses_logistics && term < std::ssize(terms_); ++term) FuseLogistic(term);
    FuseProducts();
    FindLastUses();
    for (int term = 0; term < std::ssize(terms_); ++term) {
      if (call_.varies[term] && terms_[term].kind == Formula::Kind::kInput) Load(term);
    }
    for (int term = 0; term < std::ssize(terms_); ++term) {
      if (IsComputed(term)) Compute(term);
      for (int i = 0; i < std::ssize(call_.outputs); ++i) {
        if (call_.outputs[i].term == term) Deliver(i);
      }
      Retire(term);
    }
  }

 private:
  bool IsComputed(int term) const {
    return call_.varies[term] && uses_[term] > 0 && terms_[term].kind == Formula::Kind::kPrimitive;
  }

  void CountUses() {
    for (const MapOutput& output : call_.outputs) ++uses_[output.term];
    for (int term = static_cast<int>(terms_.size()) - 1; term >= 0; --term) {
      for (const int argument : terms_[term].arguments) {
        if (argument >= 0 && IsComputed(term)) ++uses_[argument];
      }
    }
  }

  bool IsLone(int term, Primitive primitive) const {
    return IsComputed(term) && uses_[term] == 1 && terms_[term].primitive == primitive &&
           logistic_slopes_[term] == 0;
  }

  bool IsLoneProduct(int term) const { return IsLone(term, Primitive::kMultiply); }

  /// The term's value if it is a constant, else 0.
  float ConstantAt(int term) const {
    const bool is_constant = terms_[term].kind == Formula::Kind::kConstant;
    return is_constant ? static_cast<float>(terms_[term].constant) : 0;
  }

  /// The two arguments of a sum or a product, with any constant second.
  std::pair<int, int> ConstantLast(int term) const {
    const auto [a, b, none] = terms_[term].arguments;
    return ConstantAt(a) != 0 ? std::pair{b, a} : std::pair{a, b};
  }

  void FuseLogistic(int term) {
    if (!IsComputed(term) || terms_[term].primitive != Primitive::kDivide) return;
    const auto [numerator, sum, none] = terms_[term].arguments;
    if (ConstantAt(numerator) != 1 || !IsLone(sum, Primitive::kAdd)) return;
    const auto [power, one] = ConstantLast(sum);
    if (ConstantAt(one) != 1 || !IsLone(power, Primitive::kExp)) return;
    int argument = terms_[power].arguments[0];
    float slope = -1;
    uses_[sum] = uses_[power] = 0;
    if (IsLoneProduct(argument) && std::isnormal(ConstantAt(ConstantLast(argument).second))) {
      slope = -ConstantAt(ConstantLast(argument).second);
      uses_[argument] = 0;
      argument = ConstantLast(argument).first;
    }
    terms_[term].primitive = Primitive::kExp;
    terms_[term].arguments = {argument, -1, -1};
    logistic_slopes_[term] = slope;
  }

  void FuseProducts() {
    for (int position = 0; position < std::ssize(terms_); ++position) {
      Formula::Term& term = terms_[position];
      if (!IsComputed(position) || term.primitive != Primitive::kAdd) continue;
      if (!IsLoneProduct(term.arguments[0])) std::swap(term.arguments[0], term.arguments[1]);
      const int product = term.arguments[0];
      if (!IsLoneProduct(product)) continue;
      term.primitive = Primitive::kMultiplyAdd;
      term.arguments = {terms_[product].arguments[0], terms_[product].arguments[1],
                        term.arguments[1]};
      uses_[product] = 0;
    }
  }

  void FindLastUses() {
    for (int term = 0; term < std::ssize(terms_); ++term) {
      last_use_[term] = term;
      for (const int argument : terms_[term].arguments) {
        if (argument >= 0 && IsComputed(term)) last_use_[argument] = term;
      }
    }
    // Copies to the outputs come after all the instructions.
    for (const MapOutput& output : call_.outputs) {
      if (output.role != Role::kPartialSums) last_use_[output.term] = INT_MAX;
    }
  }

  void Load(int term) {
    const MapInput& input = call_.inputs[terms_[term].input];
    // An input that is copied to an output may be overwritten before that.
    const bool is_direct =
        input.role == Role::kElements && input.tensor.is_dense() && last_use_[term] != INT_MAX;
    places_[term] = is_direct ? program_.places++ : TakeRegister();
    program_.loads.push_back({&input.tensor, places_[term], is_direct});
  }

  /// Whether `term` can be computed straight into the output.
  bool CanWriteDirectly(const MapOutput& output, int term) const {
    if (output.term != term || output.role != Role::kElements) return false;
    for (int other = 0; other < std::ssize(terms_); ++other) {
      if (terms_[other].kind == Formula::Kind::kInput && last_use_[other] > term &&
          call_.inputs[terms_[other].input].tensor.memory() == output.tensor.memory()) {
        return false;
      }
    }
    return output.tensor.is_dense();
  }

  void Compute(int term) {
    std::array<int, 3> arguments = terms_[term].arguments;
    for (int& argument : arguments) argument = PlaceOf(argument);
    if (IsOnlySummed(term)) return;
    const auto direct = std::ranges::find_if(
        call_.outputs, [&](const MapOutput& output) { return CanWriteDirectly(output, term); });
    places_[term] = direct != call_.outputs.end() ? program_.places++ : TakeRegister();
    if (direct != call_.outputs.end()) {
      program_.stores.push_back({&direct->tensor, places_[term], true});
    }
    program_.instructions.push_back(
        {terms_[term].primitive, arguments, places_[term], logistic_slopes_[term]});
  }

  /// Whether the term is a product that goes into one sum and nowhere else.
  bool IsOnlySummed(int term) const { return IsLoneProduct(term) && last_use_[term] == term; }

  void Deliver(int index) {
    const MapOutput& output = call_.outputs[index];
    if (output.role == Role::kPartialSums) return Accumulate(index);
    if (output.role == Role::kChannels) return;
    if (!program_.stores.empty() && program_.stores.back().tensor == &output.tensor) return;
    program_.stores.push_back({&output.tensor, PlaceOf(output.term), false});
  }

  void Accumulate(int index) {
    const int term = call_.outputs[index].term;
    const int sum = program_.places++;
    program_.sums.push_back({index, sum});
    if (IsOnlySummed(term)) {
      const std::array<int, 3>& factors = terms_[term].arguments;
      program_.instructions.push_back(
          {Primitive::kMultiplyAdd, {PlaceOf(factors[0]), PlaceOf(factors[1]), sum}, sum});
    } else {
      program_.instructions.push_back({Primitive::kAdd, {PlaceOf(term), sum, -1}, sum});
    }
  }

  /// Frees the registers that `term` was the last to need.
  void Retire(int term) {
    for (int other = 0; other < std::ssize(terms_); ++other) {
      const int place = places_[other];
      if (last_use_[other] == term && place >= 0 && place < program_.registers && other <= term) {
        free_.push_back(place);
      }
    }
  }

  int PlaceOf(int term) {
    if (term < 0) return -1;
    if (places_[term] < 0) {
      places_[term] = program_.places++;
      program_.patterns.push_back({term, places_[term]});
    }
    return places_[term];
  }

  int TakeRegister() {
    if (free_.empty()) return program_.registers++;
    const int place = free_.back();
    free_.pop_back();
    return place;
  }

  const MapCall& call_;
  MapProgram& program_;
  std::vector<Formula::Term> terms_;
  std::vector<int> uses_;
  std::vector<int> last_use_;
  std::vector<int> places_;
  std::vector<float> logistic_slopes_;
  std::vector<int> free_;
};

}  // namespace

MapProgram::MapProgram(const MapCall& call, bool fuses_logistics) {
  MapAssembler(call, *this).Assemble(fuses_logistics);
}

}  // namespace caffe::ops
