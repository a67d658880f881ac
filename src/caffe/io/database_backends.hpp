// What Database::Open chooses between. It has checked, or made, the folder.
#pragma once

#include <memory>
#include <string>

#include "caffe/io/database.hpp"

namespace caffe::io {

std::unique_ptr<Database> OpenLmdb(const std::string& path, bool writable);
std::unique_ptr<Database> OpenLevelDb(const std::string& path, bool writable);

}  // namespace caffe::io
