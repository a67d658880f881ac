#pragma once

#include <string>
#include <vector>

#include "caffe/io/annotations.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/io/parallel_loop.hpp"

namespace caffe::tools {

/// Writes databases of AnnotatedDatums, in a random order that is always the same.
class AnnotatedSetWriter {
 public:
  AnnotatedSetWriter(io::AnnotationFormat format, const std::string& label_map)
      : format_(format), reader_(io::ClassMap(label_map)) {}

  /// A picture whose longer side exceeds `longest` is stored smaller.
  void Write(const std::vector<io::AnnotatedPath>& pictures, Index longest,
             const std::string& path);

 private:
  std::string Record(const io::AnnotatedPath& picture, Index longest);

  io::AnnotationFormat format_;
  io::AnnotationReader reader_;
  io::ParallelLoop loop_;
};

}  // namespace caffe::tools
