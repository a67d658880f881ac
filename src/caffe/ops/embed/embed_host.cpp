#include "caffe/ops/embed/embed.hpp"

namespace caffe::ops::host {

void Embed(const Labels& words, const Fault& fault, const Tensor& table, const Tensor& bias,
           const Tensor& y) {
  WithRealType(table.type(), [&]<typename T>(T) {
    const Index width = table.shape()[1];
    const auto rows = table.host<const T>();
    const auto offsets = bias.host<const T>();
    const auto out = y.host<T>();
    for (Index i = 0; i < words.values.count(); ++i) {
      const Index word = words.CheckedClassOf(words.values.host<const T>()[i], fault);
      for (Index j = 0; j < width; ++j) {
        out[i * width + j] = rows[word * width + j] + (bias ? offsets[j] : 0);
      }
    }
  });
}

void EmbedGradient(const Labels& words, const Tensor& dy, const Tensor& dtable) {
  WithRealType(dtable.type(), [&]<typename T>(T) {
    const Index width = dtable.shape()[1];
    const auto in = dy.host<const T>();
    const auto rows = dtable.host<T>();
    for (Index i = 0; i < words.values.count(); ++i) {
      const Index word = words.ClassOf(words.values.host<const T>()[i]);
      if (word == Labels::kNone) continue;
      for (Index j = 0; j < width; ++j) rows[word * width + j] += in[i * width + j];
    }
  });
}

}  // namespace caffe::ops::host
