# Script: writes OUTPUT, which takes the address of each constant such as PoolingParameter::MAX that
# SCHEMA, protoc's source, defines only before C++17. So the library has them for older programs.
file(READ ${SCHEMA} source)
string(REGEX MATCHALL "\nconstexpr [A-Za-z0-9_]+ [A-Za-z0-9_]+::[A-Za-z0-9_]+" constants "${source}")
list(TRANSFORM constants REPLACE ".* (.+)" "&\\1,\n")
list(JOIN constants "" addresses)
file(WRITE ${OUTPUT} "#include \"caffe/proto/caffe.pb.h\"
namespace caffe {
extern const void* const kSchemaConstants[] = {\n${addresses}nullptr};
}\n")
