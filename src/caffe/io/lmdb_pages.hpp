// What LMDB's library cannot be asked safely: it ends the process with SIGBUS if it touches a page
// that its file lacks.
#pragma once

namespace caffe::io {

/// Whether the data.mdb that is open as `descriptor` lacks a page that is in use. A sound file may
/// end before its last page, since LMDB never writes one that a transaction took and freed again.
/// Hold a read transaction meanwhile, so that no writer reuses the pages that this reads.
bool LacksPagesInUse(int descriptor);

}  // namespace caffe::io
