# Script: writes OUTPUT, the table behind KernelFiles(), from every .cl and .clh file under ROOT.
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/*.cl ${ROOT}/*.clh)
set(entries "")
foreach(file IN LISTS files)
  file(READ ${ROOT}/${file} text)
  string(APPEND entries "{\"${file}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"caffe/runtime/kernel_files.hpp\"
std::span<const caffe::KernelFile> caffe::KernelFiles() {
  static const KernelFile kFiles[] = {\n${entries}};
  return kFiles;
}\n")
