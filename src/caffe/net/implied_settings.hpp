// Settings that a prototxt leaves out, and that follow from the layers around them. Each function
// takes the layers of one state of a net, and logs what it fills in.
#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Gives an input without a shape that of one 224 x 224 colour image, if a layer that it leads to
/// works only on images. Files written for OpenCV leave the shape to the program.
void ShapeOpenInputs(NetParameter& net);

/// Gives a Crop without a `crop_param` the offsets that line its bottoms up, as the forks of FCN
/// and HED do, if both derive from one blob at one scale. With a `crop_param` but no `offset` it is
/// BVLC's layer, which starts at 0, and gets a warning if that misses.
void AlignCrops(NetParameter& net);

/// Makes a SigmoidCrossEntropyLoss without a `loss_param` a BalancedSigmoidLoss if its targets come
/// from an ImageLabelmapData: the forks that have that layer give the name this meaning. It is
/// RCF's if that layer has an `ignore_label`, and else HED's. Throws ConfigError if a `crop_param`,
/// which HED's fork lacks, leaves that in doubt; so it comes before AlignCrops.
void BalanceEdgeLosses(NetParameter& net);

}  // namespace caffe
