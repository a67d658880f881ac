// Stands in for hdf5_library.cpp and hdf5_rows.cpp in a build without HDF5.
#include "caffe/config.hpp"
#if !CAFFE_HAS_HDF5

#include "caffe/io/hdf5.hpp"
#include "caffe/io/switched_off.hpp"

namespace caffe::io {
namespace {

[[noreturn]] void NoHdf5() { ThrowSwitchedOff("HDF5 files", "USE_HDF5"); }

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-convert-member-functions-to-static)
using Writer = std::function<void(Hdf5Group&)>;
Hdf5Group Hdf5Group::OpenFile(const std::string&) { NoHdf5(); }
void Hdf5Group::WriteFile(const std::string&, const Writer&) { NoHdf5(); }
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void Hdf5Group::AppendRows(const std::string&, std::map<std::string, Tensor>) { NoHdf5(); }
bool Hdf5Group::Has(const std::string&) const { NoHdf5(); }
bool Hdf5Group::IsGroup(const std::string&) const { NoHdf5(); }
std::vector<std::string> Hdf5Group::Names() const { NoHdf5(); }
Hdf5Group Hdf5Group::OpenGroup(const std::string&) const { NoHdf5(); }
Hdf5Group Hdf5Group::CreateGroup(const std::string&) { NoHdf5(); }
Shape Hdf5Group::ShapeOf(const std::string&) const { NoHdf5(); }
bool Hdf5Group::HoldsDoubles(const std::string&) const { NoHdf5(); }
void Hdf5Group::Read(const std::string&, Element, Index, void*) const { NoHdf5(); }
void Hdf5Group::Write(const std::string&, const Shape&, Element, Index, const void*) { NoHdf5(); }
Hdf5Group::RowReader Hdf5Group::OpenRows(const std::string&, bool) const { NoHdf5(); }
std::string Hdf5Group::ReadString(const std::string&) const { NoHdf5(); }
void Hdf5Group::WriteString(const std::string&, const std::string&) { NoHdf5(); }
// NOLINTEND(readability-named-parameter, readability-convert-member-functions-to-static)

}  // namespace caffe::io

#endif  // !CAFFE_HAS_HDF5
