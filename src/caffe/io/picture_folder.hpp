// Folders of pictures, as people keep them. A picture is a file whose extension is that of a common
// type, in any case. Other files, and hidden files and folders, are left out. Paths
// begin with the folder as it is given, and are sorted by their bytes. Every function throws Error.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "caffe/io/list_files.hpp"

namespace caffe::io {

/// With those of its subfolders. There may be none.
std::vector<std::string> ListPictures(const std::string& folder);

/// The names of its subfolders.
std::vector<std::string> ListClassNames(const std::string& folder);

struct ClassFolders {
  std::vector<std::string> names;  ///< By label.
  std::vector<LabelledPath> pictures;
};

/// Each subfolder is a class, and must have a picture. `names`, if there are any, gives the labels:
/// it must hold every subfolder, and may hold more.
ClassFolders ListClasses(const std::string& folder, std::vector<std::string> names = {});

/// Each picture of `pictures` with the one of `masks` that has its path, but for the extension.
std::vector<AnnotatedPath> ListPicturesWithMasks(const std::string& pictures,
                                                 const std::string& masks);

/// The indices of the pictures that are held back, for TEST, or of the others; of all if the share
/// is 0. A class of several pictures has at least one in each. Only the files' own names decide, so
/// a folder may move, and one more picture takes at most one other across.
std::vector<Index> IndicesOfShare(Phase phase, float validation_share,
                                  std::span<const LabelledPath> pictures);
std::vector<LabelledPath> ShareOf(Phase phase, float validation_share,
                                  std::vector<LabelledPath> pictures);

}  // namespace caffe::io
