//===- Clusters.h - Loads whose lanes lie close together --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_ELEMENTAL_CLUSTERS_H
#define ONNXC_CODEGEN_ELEMENTAL_CLUSTERS_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::elemental {

/// A gather as a few whole vectors and shuffles of them, or null if the lanes
/// are not at fixed distances in a few clusters. Short strides, reversal,
/// repetition and interleaving all are. It reads nothing before the lowest
/// offset or after the highest: 0, 2, 4, 6 come from 0..3 and 3..6.
Val loadClusters(Buffer buffer, const Extent &offset, const Lanes &lanes);

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_CLUSTERS_H
