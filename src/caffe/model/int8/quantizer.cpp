#include "caffe/model/int8/quantizer.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/base/progress_bar.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/int8_blobs.hpp"
#include "caffe/model/int8/folding.hpp"
#include "caffe/model/int8/histogram.hpp"
#include "caffe/model/int8/placement.hpp"
#include "caffe/model/int8/samples.hpp"
#include "caffe/model/int8/trial_net.hpp"
#include "caffe/model/predictor.hpp"
#include "caffe/net/net_impl.hpp"

namespace caffe::int8 {
namespace {

/// The pictures on which sets of layers are tried, and how many of them rank single layers.
constexpr Index kTrialPictures = 32;
constexpr Index kRankingPictures = 8;

double Share(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

Index BestClass(const Outputs& outputs, Index classes) {
  return std::max_element(outputs[0].begin(), outputs[0].begin() + classes) - outputs[0].begin();
}

class Quantizer {
 public:
  Quantizer(const Net<float>& trained, const QuantizerSettings& settings)
      : settings_(settings),
        description_(trained.impl().graph().description),
        folded_(FoldedNet(trained)),
        exact_(UpToScores(folded_)),
        scores_(UpToScores(WithoutParameters(folded_))),
        shapes_(ShapesOf(exact_.net().impl().graph())),
        samples_(settings.data, trained, exact_.classes(),
                 settings.samples + settings.test_samples) {
    report_.samples = std::min(settings.samples, CeilDiv(samples_.size(), 2));
    for (Index i = 0; i < samples_.size(); ++i) {
      (IsChosen(i, report_.samples, samples_.size()) ? calibration_ : test_).push_back(i);
    }
    if (test_.empty()) {
      throw ConfigError("{}: two pictures or more are needed, as some are only tested",
                        settings.data);
    }
  }

  QuantizedNet Run() {
    std::set<int> products = ChooseProducts();
    Calibrate(products);
    if (ChangeWith(products, kTrialPictures) > settings_.tolerance) LeaveOutWorst(products);
    report_.int8_layers = std::ssize(products);

    NetParameter quantized = WithInt8Layers(std::move(folded_), products, quantizations_, shapes_);
    for (LayerParameter& layer : *quantized.mutable_layer()) io::RoundWeights(layer);
    Test(UpToScores(quantized));
    auto net = std::make_unique<Net<float>>(quantized);
    *description_.mutable_deploy() = WithoutParameters(std::move(quantized));
    net->impl().Describe(std::move(description_));
    return {std::move(net), std::move(report_)};
  }

 private:
  std::set<int> ChooseProducts() {
    std::set<int> products;
    std::vector<std::string> names;
    for (int i = 0; i < folded_.layer_size(); ++i) {
      if (!CanBeInt8(folded_.layer(i))) continue;
      names.push_back(folded_.layer(i).name());
      if (std::ranges::count(settings_.float_layers, names.back()) == 0) products.insert(i);
    }
    for (const std::string& name : settings_.float_layers) {
      if (std::ranges::count(names, name) == 0) {
        throw ConfigError(R"(the net has no layer "{}" that could be in int8.{})", name,
                          DidYouMean(name, names));
      }
      report_.float_layers.push_back({name, std::nullopt});
    }
    if (products.empty()) throw ConfigError("no Convolution or InnerProduct is left to quantize");
    return products;
  }

  void Calibrate(const std::set<int>& products) {
    std::map<std::string, Histogram> histograms;
    std::vector<std::string> watched;
    for (const std::string& blob : RoundableBlobs(scores_, products)) {
      if (exact_.net().blob_by_name(blob)->variable().element_type() == ElementType::kReal) {
        watched.push_back(blob);
      }
    }
    exact_.net().KeepOnly(watched);
    ProgressBar bar;
    for (Index i = 0; i < std::ssize(calibration_); ++i) {
      bar.Show(Share(i, std::ssize(calibration_)), "calibrating");
      Tensor picture = samples_.Read(calibration_[i]);
      Outputs outputs = exact_.Run(picture);
      for (const std::string& blob : watched) {
        const Tensor values = exact_.net().blob_by_name(blob)->variable().data().ReadHost();
        WithContext(fmt::format("blob \"{}\"", blob),
                    [&] { histograms[blob].Add(values.host<float>()); });
      }
      if (IsChosen(i, kTrialPictures, std::ssize(calibration_))) {
        trials_.emplace_back(std::move(picture), std::move(outputs));
      }
    }
    exact_.net().KeepOnly({});
    for (const auto& [blob, histogram] : histograms)
      quantizations_[blob] = histogram.BestQuantization();
  }

  double ChangeWith(const std::set<int>& products, Index pictures) const {
    TrialNet trial(WithInt8Layers(scores_, products, quantizations_, shapes_), &exact_);
    Change change;
    for (Index i = 0; i < std::ssize(trials_); ++i) {
      const auto& [picture, outputs] = trials_[i];
      if (IsChosen(i, pictures, std::ssize(trials_))) change.Add(outputs, trial.Run(picture));
    }
    return change.value();
  }

  /// Ranks the layers by what each does alone, and finds by halving how many must go.
  void LeaveOutWorst(std::set<int>& products) {
    std::vector<std::pair<double, int>> ranked;
    ProgressBar bar;
    for (const int layer : products) {
      bar.Show(Share(std::ssize(ranked), std::ssize(products)), "trying each layer");
      ranked.emplace_back(ChangeWith({layer}, kRankingPictures), layer);
    }
    std::ranges::sort(ranked, std::greater());
    const auto without_first = [&](size_t count) {
      std::set<int> rest;
      for (size_t i = count; i < ranked.size(); ++i) rest.insert(ranked[i].second);
      return rest;
    };
    size_t too_few = 0;
    size_t enough = ranked.size();
    while (enough - too_few > 1) {
      const size_t count = (too_few + enough) / 2;
      (ChangeWith(without_first(count), kTrialPictures) > settings_.tolerance ? too_few : enough) =
          count;
    }
    if (enough == ranked.size()) {
      throw ConfigError(
          "even one layer in int8 changes the outputs by more than the tolerance, {:g}",
          settings_.tolerance);
    }
    products = without_first(enough);
    for (const auto& [change, layer] : std::span(ranked).first(enough)) {
      report_.float_layers.push_back({folded_.layer(layer).name(), change});
    }
  }

  void Test(const NetParameter& quantized) {
    TrialNet trial(quantized);
    const Index classes = exact_.classes();
    if (classes > 0) report_.agreements = 0;
    Change change;
    ProgressBar bar;
    for (const Index sample : test_) {
      bar.Show(Share(report_.test_samples++, std::ssize(test_)), "testing");
      const Tensor picture = samples_.Read(sample);
      const Outputs exact = exact_.Run(picture);
      const Outputs rounded = trial.Run(picture);
      change.Add(exact, rounded);
      if (classes > 0)
        Tally(BestClass(exact, classes), BestClass(rounded, classes), samples_.label(sample));
    }
    report_.change = change.value();
  }

  void Tally(Index in_float, Index in_int8, std::optional<int> label) {
    *report_.agreements += in_float == in_int8 ? 1 : 0;
    report_.labelled += label ? 1 : 0;
    report_.right_in_float += in_float == label ? 1 : 0;
    report_.right_in_int8 += in_int8 == label ? 1 : 0;
  }

  const QuantizerSettings& settings_;
  ModelDescription description_;
  NetParameter folded_;
  TrialNet exact_;
  /// The layers of that, without their parameters.
  const NetParameter scores_;
  const BlobShapes shapes_;
  const Samples samples_;
  std::vector<Index> calibration_;
  std::vector<Index> test_;
  std::vector<std::pair<Tensor, Outputs>> trials_;
  Quantizations quantizations_;
  QuantizerReport report_;
};

}  // namespace

QuantizedNet Quantize(const Net<float>& trained, const QuantizerSettings& settings) {
  PreprocessorOf(trained);  // Its errors say best what such a net lacks.
  const NetGraph& graph = trained.impl().graph();
  if (!graph.description.has_deploy()) {
    throw ConfigError("{}: reads its own data. Use a deploy net", graph.source);
  }
  if (std::ranges::any_of(graph.description.deploy().layer(), &LayerParameter::has_int8_param)) {
    throw ConfigError("{}: is quantized already", graph.source);
  }
  return Quantizer(trained, settings).Run();
}

}  // namespace caffe::int8
