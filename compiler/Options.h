//===- Options.h - What the user can ask of a compile -----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_OPTIONS_H
#define ONNXC_COMPILER_OPTIONS_H

#include "codegen/target/Target.h"
#include "lowering/onnx/QuantizeOptions.h"

#include <optional>
#include <string>
#include <vector>

namespace onnxc {

/// The pipeline's steps, in order.
enum class Phase : uint8_t {
  Import,
  Simplify,
  Lower,
  Optimize,
  Configure,
  Codegen,
  Schedule
};

inline constexpr llvm::StringLiteral phaseNames[] = {
    "import",    "simplify", "lower",   "optimize",
    "configure", "codegen",  "schedule"};

/// `--dim seq=1..512`; a pinned extent has equal bounds.
struct DimOption {
  std::string name;
  int64_t min, max;
};

/// `--shape image=batchx3x224x224`; each extent is a number or a name.
struct ShapeOption {
  std::string input;
  std::vector<std::string> extents;
};

/// `--state IN=OUT`.
struct StateOption {
  std::string input, output;
};

/// Which part of the file is compiled, and for what shapes.
struct ImportOptions {
  std::vector<DimOption> dims;
  std::vector<ShapeOption> shapes;
  std::vector<std::string> inputs, outputs, externOps;
};

/// `Auto` at the inputs and outputs keeps the model's own.
enum class Layout : uint8_t { Auto, NCHW, NHWC };

/// `Auto` keeps the model's own types.
enum class Precision : uint8_t { Auto, F32, TF32, F16, BF16 };

/// What the float inputs and outputs become.
enum class IOType : uint8_t { Auto, F16, Int8 };

/// What is given up in speed for less memory. Budget.h chooses it.
struct Savings {
  /// Whether kernels keep their loops rolled and their tiles small.
  bool smallKernels = false;
  /// The layers up to the image's `stages`th shrinking run in so many patches.
  int64_t stages = 0, patches = 1;
};

struct Options {
  std::string model;
  ImportOptions import;
  std::vector<StateOption> states;
  /// `--state auto`.
  bool findsStates = false;
  /// The most positions that a growing state holds; 0 leaves that to `--dim`.
  int64_t context = 0;
  /// `--cache f16`.
  bool halvesCaches = false;

  TargetOptions target;
  /// Such as `sm_90`; empty for the CPU.
  std::string gpu;
  Precision precision = Precision::Auto;
  IOType ioType = IOType::Auto;
  QuantizeOptions quantize;
  /// The profile that `onnxc calibrate` wrote.
  std::string calibration;
  /// Files and folders of inputs, to calibrate on or to measure errors with.
  std::vector<std::string> samples;
  std::optional<double> maxError;
  Layout layout = Layout::Auto, ioLayout = Layout::Auto;
  bool optimize = true, winograd = true;
  /// Whether WebAssembly gets Winograd's convolution too, whose weights are
  /// several times as much to download.
  bool winogradInWasm = false;
  /// The file that `onnxc tune` wrote.
  std::string tuning;
  /// The most bytes that the model may take.
  std::optional<int64_t> ram, flash;
  Savings savings;
  /// For tests: each kernel takes this one of its candidate configurations.
  int64_t candidate = -1;
  std::optional<Phase> stopAfter;
  /// Whether to print how long each pass takes.
  bool timing = false;
  /// Whether to show the phase at hand on standard error.
  bool progress = false;
  /// Whether the code times each launch, for `onnxc bench --profile`.
  bool profile = false;

  /// The rest default to what `output` implies.
  std::string output, name, header, weightsFile, depfile;
  /// Of an .onnx output; by default the model's own.
  std::optional<int> opset;
  bool externalWeights = false;
  /// Linker sections. Given one for the workspace, the code holds its own.
  std::string weightsSection, workspaceSection;
  bool hidden = true;
  bool portable = false;
};

} // namespace onnxc

#endif // ONNXC_COMPILER_OPTIONS_H
