//===- CommandLine.cpp - What the user typed ------------------------------===//

#include "tools/onnxc/CommandLine.h"

#include "compiler/Compilation.h"
#include "compiler/Export.h"
#include "compiler/SavedIR.h"
#include "compiler/run/DataFiles.h"
#include "support/Suggest.h"
#include "tools/onnxc/Flags.h"
#include "llvm/Support/Path.h"

using llvm::ArrayRef;
using llvm::createStringError;
using llvm::Error;
using llvm::StringRef;

namespace onnxc {
namespace {

/// Indexed by Command.
constexpr llvm::StringLiteral commandNames[] = {
    "compile",   "run",      "verify",  "bench",
    "calibrate", "accuracy", "inspect", "doctor"};

constexpr llvm::StringLiteral usage = R"(Compiles an ONNX model ahead of time.

  onnxc MODEL -o OUT [options]     compile; OUT's extension picks the form
      .o .a .so      machine code, and a header beside it
      .c .cu         C or CUDA source, and the same header
      .ptx           GPU kernels, with a launch plan and weights beside them
      .onnx          optimized standard ONNX (--opset N)
      .mlir .mlirbc  the IR after --stop-after; accepted as MODEL again
      .ll .s         for reading
  onnxc run MODEL [NAME=]FILE...   run on .npy, .npz, .pb or .safetensors files
  onnxc verify MODEL [DIR]         compare with test_data_set_* folders, or with -O0
  onnxc bench MODEL [FILE...]      measure the latency
  onnxc calibrate MODEL SAMPLES... record ranges for --quantize int8, in -o FILE
  onnxc accuracy MODEL SAMPLES...  list the errors that --quantize causes
  onnxc inspect MODEL [-o OUT]     show what is in it; OUT is .json, .dot or .svg
  onnxc doctor MODEL               list what stops it compiling or slows it

Exit status: 0 done, 1 the model or a file is at fault, 2 the command line is.
)";

Error unknownFlag(StringRef name) {
  auto nameOf = [](const Flag &flag) { return flag.name; };
  return createStringError("unknown option '" + name + "'" +
                           suggest(name, llvm::map_range(allFlags(), nameOf)));
}

/// Consumes a flag and its value from the front of `rest`.
Error parseFlag(ArrayRef<const char *> &rest, CommandLine &line) {
  StringRef word = rest.consume_front();
  auto [name, value] = word.split('=');
  bool hasValue = word.contains('=');
  const Flag *flag = llvm::find_if(
      allFlags(), [&](const Flag &known) { return known.name == name; });
  if (flag == allFlags().end())
    return unknownFlag(name);
  if (!(flag->commands & only(line.command)))
    return createStringError(name + " does not apply to '" +
                             commandNames[llvm::to_underlying(line.command)] +
                             "'");
  if (flag->value.empty() && hasValue)
    return createStringError(name + " takes no value");
  if (!flag->value.empty() && !hasValue) {
    if (rest.empty())
      return createStringError(name + " needs a value: " + flag->value);
    value = rest.consume_front();
  }
  if (!flag->set(line, value))
    return createStringError("'" + value + "' is not valid for " + name +
                             ", which takes " + flag->value);
  return Error::success();
}

Error checkCompile(const Options &options) {
  if (options.output.empty())
    return createStringError("no output; name one, as in -o model.o");
  if (!isKnownOutput(options.output))
    return createStringError("'" + options.output +
                             "' must end in .o, .a, .so, " +
                             ".c, .cu, .ptx, .onnx, .ll, .s, .mlir or .mlirbc");
  if (options.stopAfter && !isIRFile(options.output))
    return createStringError("--stop-after needs a .mlir or .mlirbc output");
  if (!options.header.empty() && options.output.ends_with(".ptx"))
    return createStringError("a .ptx output has a launch plan, and no header");
  if (options.opset && !isOnnxFile(options.output))
    return createStringError("--opset needs an .onnx output");
  if (auto [first, last] = writtenOpsets();
      options.opset && (*options.opset < first || *options.opset > last))
    return createStringError("--opset takes %d to %d", first, last);
  if (isOnnxFile(options.output) &&
      (!options.states.empty() || !options.header.empty()))
    return createStringError("--state and --header need an output of code");
  if (options.portable && !options.gpu.empty())
    return createStringError("--portable is for the CPU");
  if (options.portable && !options.output.ends_with(".c"))
    return createStringError("--portable needs a .c output");
  return Error::success();
}

Error checkInspect(StringRef output) {
  if (output.empty() || llvm::is_contained({".json", ".dot", ".svg"},
                                           llvm::sys::path::extension(output)))
    return Error::success();
  return createStringError("'" + output + "' must end in .json, .dot or .svg");
}

Error checkQuantization(const CommandLine &line) {
  const Options &options = line.options;
  Scheme scheme = options.quantize.scheme;
  bool isCalibrate = line.command == Command::Calibrate;
  bool measures = isCalibrate || line.command == Command::Accuracy;
  const std::pair<bool, StringRef> faults[] = {
      {measures && options.samples.empty(),
       "no samples; name a folder or an archive of them after the model"},
      {isCalibrate && options.output.empty(),
       "no output; name one, as in -o model.profile"},
      {scheme == Scheme::Int8 && options.calibration.empty() && !isCalibrate,
       "--quantize int8 needs --calibration FILE, which `onnxc calibrate` "
       "writes; --quantize dynamic needs no data"},
      {options.ioType == IOType::Int8 && scheme != Scheme::Int8,
       "--io-type int8 needs --quantize int8"},
      {scheme == Scheme::None &&
           (!options.calibration.empty() || options.maxError ||
            !options.quantize.keepFloat.empty()),
       "--calibration, --keep-float and --max-error need --quantize"},
      {options.maxError && options.samples.empty(),
       "--max-error needs --samples to measure the error on"},
      {!options.samples.empty() && !options.maxError && !measures,
       "--samples is for --max-error; to calibrate, run `onnxc calibrate`"},
      {line.command == Command::Accuracy && scheme == Scheme::None &&
           options.precision == Precision::Auto,
       "name what to measure, with --quantize or --precision"}};
  for (auto [holds, message] : faults)
    if (holds)
      return createStringError(message);
  return Error::success();
}

Error checkOperands(const CommandLine &line) {
  if (line.options.model.empty())
    return createStringError("no model is named");
  if (Error error = checkQuantization(line))
    return error;
  bool takesFiles =
      line.command == Command::Run || line.command == Command::Bench;
  size_t limit = line.command == Command::Verify ? 1 : 0;
  if (!takesFiles && line.operands.size() > limit)
    return createStringError("unexpected argument '" + line.operands[limit] +
                             "'" + suggest(line.options.model, commandNames));
  if (line.options.profile && line.options.model.ends_with(".so"))
    return createStringError(
        "--profile compiles the model anew, so it cannot take a .so");
  if (!line.inputs.empty() && !line.operands.empty())
    return createStringError("verify takes a folder or --input, but not both");
  std::vector<std::string> files = takesFiles ? line.operands : line.inputs;
  if (!line.results.empty())
    files.push_back(line.results);
  for (const std::string &file : files)
    if (!isDataFile(file))
      return createStringError("'" + file +
                               "' must end in .npy, .npz, .pb or .safetensors");
  if (line.command == Command::Inspect)
    return checkInspect(line.options.output);
  return line.command == Command::Compile ? checkCompile(line.options)
                                          : Error::success();
}

std::string escapeBars(StringRef text) {
  llvm::SmallVector<StringRef> parts;
  text.split(parts, '|');
  return llvm::join(parts, "\\|");
}

std::string formOf(const Flag &flag) {
  return (flag.name + (flag.value.empty() ? "" : " ") + flag.value).str();
}

/// Empty if the flag applies to every command.
std::string commandsOf(const Flag &flag) {
  llvm::SmallVector<StringRef> names;
  for (auto [index, name] : llvm::enumerate(commandNames))
    if (flag.commands & only(static_cast<Command>(index)))
      names.push_back(name);
  return names.size() == std::size(commandNames) ? "" : llvm::join(names, ", ");
}

} // namespace

llvm::Expected<CommandLine> parseCommandLine(ArrayRef<const char *> rest) {
  CommandLine line;
  if (const auto *name = llvm::find(commandNames, rest.empty() ? "" : rest[0]);
      name != std::end(commandNames)) {
    line.command = static_cast<Command>(name - commandNames);
    rest.consume_front();
  }
  for (bool onlyOperands = false; !rest.empty();) {
    StringRef word = rest.front();
    if (!onlyOperands && word.starts_with("-") && word != "--") {
      if (Error error = parseFlag(rest, line))
        return error;
      continue;
    }
    rest.consume_front();
    if (!onlyOperands && word == "--")
      onlyOperands = true;
    else if (line.options.model.empty())
      line.options.model = word;
    else if (line.command == Command::Calibrate ||
             line.command == Command::Accuracy)
      line.options.samples.push_back(word.str());
    else
      line.operands.push_back(word.str());
  }
  if (!line.help && !line.version && !line.listCodes && !line.listOptions)
    if (Error error = checkOperands(line))
      return error;
  return line;
}

void printHelp(llvm::raw_ostream &os) {
  os << usage;
  for (const Flag &flag : allFlags()) {
    if (flag.isHeading())
      os << "\n" << flag.help << ", as in: onnxc " << flag.value << "\n";
    if (flag.isHeading() || flag.help.empty())
      continue;
    std::string commands = commandsOf(flag);
    os << "  " << formOf(flag)
       << (commands.empty() ? "" : "  (" + commands + ")") << "\n      "
       << flag.help << "\n";
  }
}

void printOptionTable(llvm::raw_ostream &os) {
  os << "| Option | Meaning | Only for |\n|---|---|---|\n";
  for (const Flag &flag : allFlags())
    if (!flag.isHeading() && !flag.help.empty())
      os << "| `" << escapeBars(formOf(flag)) << "` | " << flag.help << " | "
         << commandsOf(flag) << " |\n";
}

void printCodeTable(llvm::raw_ostream &os) {
  os << "| Code | Meaning | Remedy |\n|---|---|---|\n";
  for (const ProblemInfo &info : allProblems())
    os << "| " << info.code << " | " << info.title << " | " << info.remedy
       << " |\n";
}

} // namespace onnxc
