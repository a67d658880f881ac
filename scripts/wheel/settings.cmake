# CMake's initial cache for a wheel. WHEEL_WORK names the folder that libraries.sh has filled.
set(work $ENV{WHEEL_WORK})
set(prefix ${work}/prefix)
function(setting name)
  list(JOIN ARGN " " value)
  set(${name} "${value}" CACHE STRING "" FORCE)
endfunction()

# FFTW is under the GPL, and a job has to use its own site's MPI. The others are large.
foreach(part FFTW MPI OPENCV CLBLAST)
  setting(USE_${part} OFF)
endforeach()

cmake_host_system_information(RESULT machine QUERY OS_PLATFORM)
set(tools ${work}/toolchain/bin/${machine}-conda-linux-gnu)
setting(CMAKE_C_COMPILER ${tools}-gcc)
setting(CMAKE_CXX_COMPILER ${tools}-g++)
setting(CMAKE_PREFIX_PATH "${prefix}\;${work}/toolchain")
setting(HDF5_ROOT ${prefix})
setting(HDF5_USE_STATIC_LIBRARIES ON)
setting(GFLAGS_NOTHREADS OFF)
setting(OpenMP_gomp_LIBRARY ${prefix}/lib/libgomp.so)
# What the static libraries need in their turn.
setting(CMAKE_CXX_STANDARD_LIBRARIES -lsnappy -ljpeg -lz -lgomp -pthread -ldl)

# libcaffe.so holds the one copy of the C++ runtime, glog, gflags and Protocol Buffers that pycaffe
# and the tools use. Other packages in the process have copies of their own, and the two must never
# mix: so each file calls its own functions, libcaffe.so's symbols carry a version that nobody else
# asks for, and pybind11 shares no state with other modules.
setting(CMAKE_CXX_FLAGS -DCAFFE_OWN_RUNTIME [[-DPYBIND11_COMPILER_TYPE=\"_doppio\"]])
set(link -static-libstdc++ -L${prefix}/lib -Wl,-Bsymbolic,--gc-sections,--as-needed,-O1)
set(hidden openblas hdf5 lmdb leveldb snappy pugixml jpeg png png16 webp tiff z)
list(TRANSFORM hidden REPLACE ".+" "-Wl,--exclude-libs,lib\\0.a")
setting(CMAKE_SHARED_LINKER_FLAGS ${link} ${hidden}
        -Wl,--no-undefined,--version-script=${CMAKE_CURRENT_LIST_DIR}/symbols.map)
setting(CMAKE_MODULE_LINKER_FLAGS ${link} -Wl,--exclude-libs,ALL)
setting(CMAKE_EXE_LINKER_FLAGS -L${prefix}/lib)
