//===- Flags.cpp - The table of options -----------------------------------===//

#include "tools/onnxc/flags/Flags.h"

#include "tools/onnxc/flags/Lists.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using llvm::StringRef;

namespace onnxc {
namespace {

constexpr Commands compile = only(Command::Compile), run = only(Command::Run),
                   verify = only(Command::Verify), bench = only(Command::Bench),
                   tune = only(Command::Tune), inspect = only(Command::Inspect),
                   doctor = only(Command::Doctor),
                   calibrate = only(Command::Calibrate),
                   accuracy = only(Command::Accuracy),
                   pack = only(Command::Pack), running = run | verify | bench,
                   all = everyCommand;

constexpr size_t maxThreads = 4096;

/// Every setter takes these.
using Line = CommandLine &;
using Text = StringRef;

template <typename T>
bool assign(T &place, const T &value) {
  place = value;
  return true;
}

bool setText(std::string &place, Text text) {
  place = text;
  return !text.empty();
}

/// Sets `place` to the position of `text` among `choices`.
template <typename T>
bool choose(T &place, Text text, llvm::ArrayRef<llvm::StringLiteral> choices) {
  const auto *found = llvm::find(choices, text);
  place = static_cast<T>(found - choices.begin());
  return found != choices.end();
}

bool setLayout(Layout &place, Text text) {
  return choose(place, text, {"auto", "nchw", "nhwc"});
}

bool setTolerance(double &place, Text text) {
  return llvm::to_float(text, place) && std::isfinite(place) && place >= 0;
}

bool addNames(std::vector<std::string> &names, Text text) {
  for (StringRef name : splitNames(text)) {
    if (name.empty() || llvm::is_contained(names, name))
      return false;
    names.push_back(name.str());
  }
  return true;
}

/// The two sides of `a=b` or `a = b`. Only `a` may hold an equals sign.
std::pair<Text, Text> sidesOf(Text setting) {
  auto [left, right] = setting.rsplit('=');
  if (right.starts_with(" "))
    return {left.rtrim(), right.ltrim()};
  return {left, right};
}

/// Takes `a=1,b=2` as it would the flag twice.
template <bool (*Add)(Line, Text)>
bool addEach(Line line, Text text) {
  return llvm::all_of(splitSettings(text),
                      [&](Text setting) { return Add(line, setting); });
}

/// A later setting replaces an earlier one, as with other options.
bool addDim(Line line, Text text) {
  auto [name, range] = sidesOf(text);
  auto [low, high] =
      range.contains("..") ? range.split("..") : std::pair(range, range);
  DimOption dim{name.str(), 0, 0};
  if (dim.name.empty() || !llvm::to_integer(low.trim(), dim.min, 10) ||
      !llvm::to_integer(high.trim(), dim.max, 10) || dim.min < 0 ||
      dim.min > dim.max || dim.max > INT32_MAX)
    return false;
  std::vector<DimOption> &dims = line.options.import.dims;
  llvm::erase_if(dims,
                 [&](const DimOption &old) { return old.name == dim.name; });
  dims.push_back(dim);
  return true;
}

bool isExtent(StringRef text) {
  if (int64_t number = 0; llvm::to_integer(text, number, 10))
    return number >= -1;
  return text == "?" ||
         (!text.empty() && (llvm::isAlpha(text[0]) || text[0] == '_'));
}

bool addShape(Line line, Text text) {
  auto [name, list] = sidesOf(text);
  Items extents = splitExtents(list);
  ShapeOption shape{name.str(), {extents.begin(), extents.end()}};
  std::vector<ShapeOption> &shapes = line.options.import.shapes;
  llvm::erase_if(
      shapes, [&](const ShapeOption &old) { return old.input == shape.input; });
  shapes.push_back(shape);
  return !name.empty() && text.contains('=') && llvm::all_of(extents, isExtent);
}

bool addState(Line line, Text text) {
  if (text == "auto")
    return assign(line.options.findsStates, true);
  auto [input, output] = sidesOf(text);
  line.options.states.push_back({input.str(), output.str()});
  return !input.empty() && !output.empty();
}

bool setContext(Line line, Text text) {
  int64_t &context = line.options.context;
  return llvm::to_integer(text, context, 10) && context > 0 &&
         context < INT32_MAX;
}

bool setCpus(Line line, Text text) {
  return setText(line.options.target.cpu,
                 llvm::join(splitNames(text.trim()), ","));
}

bool optimize(Line line, Text) { return assign(line.options.optimize, true); }

bool setName(Line line, Text text) {
  auto isWordy = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  return setText(line.options.name, text) && !llvm::isDigit(text[0]) &&
         llvm::all_of(text, isWordy);
}

bool setOutput(Line line, Text text) {
  return setText(
      line.command == Command::Run ? line.results : line.options.output, text);
}

bool addFeatures(Line line, Text text) {
  std::string &features = line.options.target.features;
  features += (features.empty() ? "" : ",") + text.str();
  return true;
}

bool setRanges(Line line, Text text) {
  QuantizeOptions &options = line.options.quantize;
  if (!text.consume_front("percentile="))
    return choose(options.ranges, text,
                  {"mse", "minmax", "percentile", "entropy"});
  options.ranges = RangeMethod::Percentile;
  return llvm::to_float(text, options.percentile) && options.percentile > 50 &&
         options.percentile <= 100;
}

bool setBlockSize(Line line, Text text) {
  int64_t &size = line.options.quantize.blockSize;
  return llvm::to_integer(text, size, 10) && size >= 2 && size <= INT32_MAX &&
         llvm::isPowerOf2_64(size);
}

/// Takes a linker script's suffixes, K and M.
bool setBytes(int64_t &place, Text text) {
  int shift = text.consume_back_insensitive("k")   ? 10
              : text.consume_back_insensitive("m") ? 20
                                                   : 0;
  uint32_t count = 0;
  bool isNumber = llvm::to_integer(text, count, 10);
  place = int64_t(count) << shift;
  return isNumber && count > 0;
}

bool setSection(std::string &place, Text text) {
  auto isPlain = [](char c) {
    return llvm::isAlnum(c) || c == '_' || c == '.';
  };
  return setText(place, text) && llvm::all_of(text, isPlain);
}

constexpr Flag heading(llvm::StringLiteral task, llvm::StringLiteral example) {
  return {"", example, 0, task, nullptr};
}

// clang-format off
constexpr Flag flags[] = {
    heading("The output", "net.onnx -o net.o --name classifier"),
    {"-o", "OUT", compile | inspect | run | tune | calibrate | pack, "the file to write; its extension picks the form", setOutput},
    {"--name", "IDENTIFIER", compile | running,
     "the prefix of every exported symbol and macro (default: OUT's stem)", setName},

    heading("Shapes and parts of the model", "bert.onnx -o bert.so --dim batch=1 --dim seq=1..512"),
    {"--dim", "NAME=N|NAME=MIN..MAX", all, "pin or bound a dynamic extent", addEach<addDim>},
    {"--shape", "INPUT=1x3xHxW", all, "set an input's shape, in numbers and names", addEach<addShape>},
    {"--inputs", "A,B", all, "compile from these tensors on",
     [](Line l, Text t) { return addNames(l.options.import.inputs, t); }},
    {"--outputs", "C,D", all, "compile up to these tensors",
     [](Line l, Text t) { return addNames(l.options.import.outputs, t); }},
    {"--state", "IN=OUT|auto", all, "let an input and an output share a buffer; auto pairs each past with its present", addEach<addState>},
    {"--context", "N", all, "the most tokens that a growing state holds", setContext},
    {"--cache", "f32|f16", all, "the type in which a key-value cache of f32 is kept",
     [](Line l, Text t) { return choose(l.options.halvesCaches, t, {"f32", "f16"}); }},
    {"--extern-op", "DOMAIN.NAME", compile | inspect | doctor,
     "call a C function of yours for this operator",
     [](Line l, Text t) { return addNames(l.options.import.externOps, t); }},

    heading("The machine", "net.onnx -o net.a --target aarch64-linux-gnu --cpu cortex-a76"),
    {"--target", "TRIPLE", compile | inspect | doctor, "LLVM's target triple (default: this machine's)",
     [](Line l, Text t) { return setText(l.options.target.triple, t); }},
    {"--cpu", "NAME[,NAME]", all, "LLVM's name of the CPU, or several to choose among (default: every x86-64 or AArch64 level for machine code, else native)", setCpus},
    {"--features", "+A,-B", all, "turn LLVM's CPU features on or off", addFeatures},
    {"--gpu", "sm_NN|native", all, "generate for CUDA, such as sm_90 (default: the CPU; sm_80 for .ptx and .cu)",
     [](Line l, Text t) { return setText(l.options.gpu, t); }},

    heading("Microcontrollers", "net.onnx -o net.o --target thumbv7em-none-eabihf --cpu cortex-m4 --ram 36K"),
    {"--ram", "BYTES", all, "the most for the workspace and the stack, such as 36864 or 36K",
     [](Line l, Text t) { return setBytes(l.options.ram.emplace(), t); }},
    {"--flash", "BYTES", compile | inspect | doctor, "the most for the code and the weights, such as 256K or 1M",
     [](Line l, Text t) { return setBytes(l.options.flash.emplace(), t); }},
    {"--weights-section", "NAME", compile, "the linker section of the weights",
     [](Line l, Text t) { return setSection(l.options.weightsSection, t); }},
    {"--workspace-section", "NAME", compile, "put a static workspace in this linker section, for runs that bring none",
     [](Line l, Text t) { return setSection(l.options.workspaceSection, t); }},

    heading("Layout and precision", "net.onnx -o net.so --gpu sm_90 --precision f16"),
    {"--layout", "auto|nchw|nhwc", all, "the layout of images inside the model (default: auto)",
     [](Line l, Text t) { return setLayout(l.options.layout, t); }},
    {"--io-layout", "nchw|nhwc", all,
     "the layout of image inputs and outputs (default: the model's)",
     [](Line l, Text t) { return t != "auto" && setLayout(l.options.ioLayout, t); }},
    {"--precision", "f32|tf32|f16|bf16", all,
     "the type to compute in; inputs and outputs keep theirs (default: the model's)",
     [](Line l, Text t) { return !t.empty() && choose(l.options.precision, t, {"", "f32", "tf32", "f16", "bf16"}); }},
    {"--io-type", "f16|int8", all, "the type of float inputs and outputs (default: the model's)",
     [](Line l, Text t) { return !t.empty() && choose(l.options.ioType, t, {"", "f16", "int8"}); }},

    heading("Quantization", "net.onnx -o net.o --quantize int8 --calibration net.profile"),
    {"--quantize", "int8|dynamic|w8|w4|w4a8", all, "compute in 8 bits, or store the weights in 8 or 4; w4a8 may round what they multiply to 8",
     [](Line l, Text t) { return !t.empty() && choose(l.options.quantize.scheme, t, {"", "int8", "dynamic", "w8", "w4", "w4a8"}); }},
    {"--calibration", "FILE", all, "the profile that `onnxc calibrate` wrote",
     [](Line l, Text t) { return setText(l.options.calibration, t); }},
    {"--ranges", "mse|minmax|percentile[=P]|entropy", all,
     "how int8 chooses each tensor's range (default: mse; P is 99.999)", setRanges},
    {"--block-size", "2|4|8|...", all, "how many weights share a scale in w4 (default: 32)", setBlockSize},
    {"--keep-float", "NODE,OPERATOR", all, "do not quantize these nodes or kinds of them",
     [](Line l, Text t) { return addNames(l.options.quantize.keepFloat, t); }},
    {"--max-error", "X", all, "keep the worst layers in float until no output's relative error exceeds this, such as 0.01; also the limit of verify --quantize (default: 0.25)",
     [](Line l, Text t) { return setTolerance(l.options.maxError.emplace(), t); }},
    {"--samples", "PATH", all, "a folder or archive of inputs, on which --max-error is measured",
     [](Line l, Text t) { return setText(l.options.samples.emplace_back(), t); }},

    heading("Files and linking", "llm.onnx -o llm.o --weights external --depfile llm.d"),
    {"--weights", "embed|external", compile | running,
     "external writes OUT's stem + .safetensors (default: embed)",
     [](Line l, Text t) { return choose(l.options.externalWeights, t, {"embed", "external"}); }},
    {"--header", "PATH", compile, "where the header goes (default: OUT's stem + .h)",
     [](Line l, Text t) { return setText(l.options.header, t); }},
    {"--weights-file", "PATH", compile | running, "where external weights go, or a .so finds them",
     [](Line l, Text t) { return setText(l.options.weightsFile, t); }},
    {"--like", "FILE", pack, "the weights file that was written with the code",
     [](Line l, Text t) { return setText(l.like, t); }},
    {"--visibility", "default|hidden", compile, "of the symbols in .o and .a (default: hidden)",
     [](Line l, Text t) { return choose(l.options.hidden, t, {"default", "hidden"}); }},
    {"--opset", "N", compile, "the opset of an .onnx output, from 13 on (default: the model's, or the first that will do)",
     [](Line l, Text t) { return llvm::to_integer(t, l.options.opset.emplace(), 10); }},
    {"--portable", "", compile, "write a .c file in strict C99",
     [](Line l, Text) { return assign(l.options.portable, true); }},
    {"--depfile", "FILE", compile, "write Make-style dependencies, external data included",
     [](Line l, Text t) { return setText(l.options.depfile, t); }},

    heading("The pipeline", "net.onnx -o net.mlir --stop-after lower"),
    {"-O0", "", all, "no fusion, layout change or tuned kernels",
     [](Line l, Text) { return assign(l.options.optimize, false); }},
    {"--no-winograd", "", all, "convolve directly: slower, with smaller weights and rounding errors",
     [](Line l, Text) { return assign(l.options.winograd, false); }},
    {"--winograd", "", all, "use Winograd's convolution in WebAssembly too: quicker, with more to download",
     [](Line l, Text) { return assign(l.options.winogradInWasm, true); }},
    {"--stop-after", "import|simplify|lower|optimize|configure|codegen|schedule", compile,
     "the last phase before a .mlir or .mlirbc is written (default: schedule)",
     [](Line l, Text t) { return choose(l.options.stopAfter.emplace(), t, phaseNames); }},
    {"--timing", "", all, "print the time that each pass takes",
     [](Line l, Text) { return assign(l.options.timing, true); }},

    heading("Running", "bench net.onnx --threads 2 --profile"),
    {"--threads", "N", running | tune | calibrate | accuracy, "the number of threads (default: one for each CPU)",
     [](Line l, Text t) { return llvm::to_integer(t, l.threads, 10) && l.threads <= maxThreads; }},
    {"--input", "[NAME=]FILE", running | tune, "an input; run, bench and tune also take these after MODEL",
     [](Line l, Text t) { return setText((l.command == Command::Verify ? l.inputs : l.operands).emplace_back(), t); }},
    {"--seed", "N", run, "a seed above 0 for random operators (default: new numbers)",
     [](Line l, Text t) { return llvm::to_integer(t, l.seed, 10) && l.seed > 0; }},
    {"--rtol", "X", verify | tune, "the relative tolerance for floats (default: 1e-3)",
     [](Line l, Text t) { return setTolerance(l.rtol.emplace(), t); }},
    {"--atol", "X", verify | tune, "the absolute tolerance for floats (default: 1e-5)",
     [](Line l, Text t) { return setTolerance(l.atol.emplace(), t); }},
    {"--runs", "N", bench, "the number of timed runs (default: a second's worth)",
     [](Line l, Text t) { return llvm::to_integer(t, l.runs, 10) && l.runs > 0; }},
    {"--profile", "", bench, "break the time down by kernel and ONNX node",
     [](Line l, Text) { return assign(l.options.profile, true); }},
    {"--trace", "FILE", bench, "profile, and write a run as a Chrome trace",
     [](Line l, Text t) { return assign(l.options.profile, true) && setText(l.trace, t); }},
    {"--json", "", bench | accuracy | inspect | doctor, "print JSON", [](Line l, Text) { return assign(l.json, true); }},

    heading("Tuning", "tune net.onnx image.npy -o net.tuning --budget 120"),
    {"--budget", "SECONDS", tune, "about how long to take (default: 60)",
     [](Line l, Text t) { return llvm::to_float(t, l.budget) && std::isfinite(l.budget) && l.budget > 0; }},
    {"--tuning", "FILE", all, "use the picks that `onnxc tune` wrote",
     [](Line l, Text t) { return setText(l.options.tuning, t); }},

    heading("About onnxc", "--version"),
    {"--version", "", all, "print the version", [](Line l, Text) { return assign(l.version, true); }},
    {"--help", "", all, "print the commands and options",
     [](Line l, Text) { return assign(l.help, true); }},
    {"-h", "", all, "", [](Line l, Text) { return assign(l.help, true); }},
    {"--output", "OUT", compile | inspect | run | tune | calibrate | pack, "", setOutput},
    {"-O1", "", all, "", optimize},
    {"-O2", "", all, "", optimize},
    {"-O3", "", all, "", optimize},
    {"--list-codes", "", all, "", [](Line l, Text) { return assign(l.listCodes, true); }},
    {"--list-options", "", all, "", [](Line l, Text) { return assign(l.listOptions, true); }},
    {"--reference", "FOLDER", verify, "",
     [](Line l, Text t) { return setText(l.referenceFolder, t); }},
    {"--tile-for", "CPU", all, "",
     [](Line l, Text t) { return setText(l.options.target.tileFor, t); }},
    {"--candidate", "N", all, "",
     [](Line l, Text t) { return !t.getAsInteger(10, l.options.candidate); }},
};
// clang-format on

} // namespace

llvm::ArrayRef<Flag> allFlags() { return flags; }

} // namespace onnxc
