#include "caffe/io/list_files.hpp"
#include "caffe/io/parallel_loop.hpp"
#include "caffe/io/window_warp.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

class WindowSource final : public BatchSource {
 public:
  explicit WindowSource(const LayerParameter& layer)
      : settings_(layer.window_data_param()),
        warp_{io::Mean(layer.transform_param()), settings_.scale(),
              static_cast<int>(settings_.context_pad()), settings_.crop_mode() == "square"},
        mirrors_(layer.transform_param().mirror()),
        foreground_per_batch_(static_cast<Index>(static_cast<float>(settings_.batch_size()) *
                                                 settings_.fg_fraction())) {
    const std::vector<io::WindowedImage> images = io::ReadWindowList(settings_.source());
    const Index size = layer.transform_param().crop_size();
    window_shape_ = {images.front().channels, size, size};
    warp_.CheckSuits(window_shape_);
    for (const io::WindowedImage& image : images) AddImage(image);
    RequireWindows(foreground_, foreground_per_batch_, "at least fg_threshold");
    RequireWindows(background_, settings_.batch_size() - foreground_per_batch_,
                   "below bg_threshold");
  }

  std::optional<Index> CountSamples() override { return std::nullopt; }

  std::vector<Shape> Select(const BatchRequest& request) override {
    return {Shape{request.size}.Append(window_shape_), Shape{request.size}};
  }

  void Load(const BatchRequest& request, std::span<const Tensor> tops) override {
    loop_.Run(request.size, [&](Index sample) {
      const auto& pool = sample < request.size - foreground_per_batch_ ? background_ : foreground_;
      RandomSequence random(request.KeyOf(sample));
      const Candidate& window = pool[random.Below(static_cast<std::uint32_t>(pool.size()))];
      const bool mirrored = mirrors_ && random.Below(2) == 1;
      const ImageFile& file = files_[window.file];
      const std::string read_now = settings_.cache_images() ? "" : io::ReadImageFile(file.path);
      WithContext(file.path, [&] {
        const Datum image =
            io::DecodeImage(settings_.cache_images() ? file.contents : read_now,
                            window_shape_[0] == 1 ? io::Colour::kGrey : io::Colour::kBgr);
        warp_.Apply(image, window.region, mirrored, tops[0].Slice(sample, 1));
      });
      SetLabel(tops[1], sample, window.label);
    });
  }

 private:
  struct ImageFile {
    std::string path;
    std::string contents;  ///< With `cache_images`.
  };
  struct Candidate {
    size_t file;
    int label;
    io::Region region;
  };

  void AddImage(const io::WindowedImage& image) {
    if (image.channels != window_shape_[0] || (image.channels != 1 && image.channels != 3)) {
      throw FileError("{}: {} has {} channels. All images must have 1, or all 3.",
                      settings_.source(), image.path, image.channels);
    }
    for (const io::Window& window : image.windows) {
      if (window.overlap >= settings_.fg_threshold()) {
        if (window.label <= 0) {
          throw FileError("{}: a foreground window of {} has the label {}. Objects count from 1.",
                          settings_.source(), image.path, window.label);
        }
        foreground_.push_back({files_.size(), window.label, window.region});
      } else if (window.overlap < settings_.bg_threshold()) {
        background_.push_back({files_.size(), 0, window.region});
      }
    }
    const std::string path = settings_.root_folder() + image.path;
    files_.push_back({path, settings_.cache_images() ? io::ReadImageFile(path) : ""});
  }

  void RequireWindows(const std::vector<Candidate>& pool, Index per_batch,
                      std::string_view overlap) const {
    if (per_batch > 0 && pool.empty()) {
      throw FileError("{}: a batch needs {} windows whose overlap is {}, and there is none",
                      settings_.source(), per_batch, overlap);
    }
  }

  WindowDataParameter settings_;
  io::WindowWarp warp_;
  bool mirrors_;
  Index foreground_per_batch_;
  Shape window_shape_;
  std::vector<ImageFile> files_;
  std::vector<Candidate> foreground_;
  std::vector<Candidate> background_;
  io::ParallelLoop loop_;
};

/// Windows drawn at random from a list and warped to `crop_size`, and their labels: background
/// windows, labelled 0, and then `fg_fraction` of the batch from the foreground.
class WindowDataLayer final : public PrefetchingLayer {
 public:
  explicit WindowDataLayer(LayerBase& owner)
      : PrefetchingLayer(owner, Arity::Exactly(2),
                         owner.layer_param().window_data_param().batch_size()) {
    const WindowDataParameter& own = settings().window_data_param();
    if (settings().transform_param().crop_size() == 0) {
      throw ConfigError("transform_param needs a crop_size: the size that windows are warped to");
    }
    if (own.crop_mode() != "warp" && own.crop_mode() != "square") {
      throw ConfigError(R"(crop_mode is "{}". Choose "warp" or "square".)", own.crop_mode());
    }
    if (!(own.fg_fraction() >= 0 && own.fg_fraction() <= 1)) {
      throw ConfigError("fg_fraction is {}, but must be from 0 to 1", own.fg_fraction());
    }
  }

 private:
  std::unique_ptr<BatchSource> OpenSource() const override {
    return std::make_unique<WindowSource>(settings());
  }
};

CAFFE_REGISTER_LAYER(WindowData, WindowDataLayer);

}  // namespace
}  // namespace caffe
