//===- TuningFile.cpp - The file that onnxc tune writes -------------------===//

#include "compiler/TuningFile.h"

#include "codegen/target/Gpu.h"
#include "compiler/Findings.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace onnxc::schedule;
namespace json = llvm::json;

namespace onnxc {
namespace {

constexpr StringLiteral kFormat = "onnxc tuning";
/// Goes up whenever an earlier release would misread a file.
constexpr int64_t kVersion = 1;
constexpr StringLiteral kTuneAgain =
    "Write it again with `onnxc tune`, for this model, these options and this "
    "CPU or GPU; or leave out --tuning.";

/// The parser recurses, so a damaged file could overflow its stack.
bool nestsTooDeeply(StringRef text) {
  constexpr int64_t kMostDepth = 64;
  int64_t depth = 0;
  bool isInString = false;
  for (size_t i = 0; i < text.size() && depth <= kMostDepth; ++i) {
    char c = text[i];
    if (c == '"')
      isInString = !isInString;
    else if (isInString)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > kMostDepth;
}

llvm::Expected<json::Value> parse(StringRef text) {
  text.consume_front("\xEF\xBB\xBF"); // Some editors add a byte order mark.
  if (nestsTooDeeply(text))
    return llvm::createStringError("it nests too deeply");
  return json::parse(text);
}

void encodeLevel(const Level &level, json::OStream &out) {
  out.attribute("name", level.name);
  out.attribute("architecture", level.architecture);
  out.attribute("vector_bytes", level.vectorBytes);
  out.attribute("integers_per_dot", level.integersPerDot);
  out.attribute("halves_per_dot", level.halvesPerDot);
}

bool decodeLevel(const json::Value *value, Level &level, json::Path path) {
  json::Value none = nullptr;
  json::ObjectMapper fields(value ? *value : none, path);
  return fields && fields.map("name", level.name) &&
         fields.map("architecture", level.architecture) &&
         fields.map("vector_bytes", level.vectorBytes) &&
         fields.map("integers_per_dot", level.integersPerDot) &&
         fields.map("halves_per_dot", level.halvesPerDot);
}

bool decodePicks(const json::Array *entries, Picks &picks, json::Path path) {
  if (!entries) {
    path.report("expected a list");
    return false;
  }
  for (auto [index, entry] : llvm::enumerate(*entries)) {
    std::string signature;
    Pick pick;
    json::ObjectMapper fields(entry, path.index(index));
    if (!fields || !fields.map("op", signature) ||
        !fields.map("algorithm", pick.choice.algorithm) ||
        !fields.map("configuration", pick.choice.configuration) ||
        !fields.map("rows", pick.size))
      return false;
    if (!picks.emplace(signature, pick).second) {
      path.index(index).report("an op is listed twice");
      return false;
    }
  }
  return true;
}

FailureOr<json::Object> readObject(StringRef path, Location loc) {
  constexpr StringLiteral kCheckPath =
      "Give --tuning the file that `onnxc tune` wrote.";
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return report(loc, Problem::CannotRead, kCheckPath)
           << "cannot read the tuning file: " << file.getError().message();
  llvm::Expected<json::Value> value = parse((*file)->getBuffer());
  if (!value)
    return report(loc, Problem::DamagedFile, kTuneAgain)
           << "the tuning file is not whole JSON: "
           << toString(value.takeError());
  json::Object *object = value->getAsObject();
  if (!object || object->getString("format") != kFormat)
    return report(loc, Problem::BadOption, kCheckPath)
           << "this is not a tuning file";
  if (object->getInteger("version") != kVersion)
    return report(loc, Problem::WrongVersion, kTuneAgain)
           << "this onnxc reads only tuning files of version " << kVersion;
  return std::move(*object);
}

} // namespace

void writeTuning(const Level &level, const Picks &picks, raw_ostream &os) {
  json::OStream out(os, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("format", kFormat);
    out.attribute("version", kVersion);
    if (level.gpu.empty())
      out.attributeObject("cpu", [&] { encodeLevel(level, out); });
    else
      out.attribute("gpu", level.gpu);
    out.attributeArray("picks", [&] {
      for (const auto &[signature, pick] : picks)
        out.object([&] {
          out.attribute("op", signature);
          out.attribute("rows", pick.size);
          out.attribute("algorithm", pick.choice.algorithm);
          out.attribute("configuration", pick.choice.configuration);
        });
    });
  });
  os << "\n";
}

std::shared_ptr<Tuning> readTuning(StringRef path, MLIRContext *context) {
  Location loc = fileLocation(context, path);
  FailureOr<json::Object> object = readObject(path, loc);
  if (failed(object))
    return nullptr;
  Level level;
  Picks picks;
  json::Path::Root root("file");
  json::Path top(root);
  level.gpu = object->getString("gpu").value_or("");
  if ((!level.gpu.empty() ||
       decodeLevel(object->get("cpu"), level, top.field("cpu"))) &&
      decodePicks(object->getArray("picks"), picks, top.field("picks")))
    return std::make_shared<Tuning>(level, picks);
  report(loc, Problem::DamagedFile, kTuneAgain)
      << "the tuning file is damaged: " << toString(root.getError());
  return nullptr;
}

void reportUnusedPicks(const Tuning &tuning, StringRef path, ModuleOp module) {
  Location loc = fileLocation(module.getContext(), path);
  const Level &level = tuning.level;
  if (std::optional<Gpu> gpu = Gpu::of(module);
      level.gpu != (gpu ? StringRef(gpu->name) : "")) {
    report(loc, Problem::StaleTuning, kTuneAgain)
        << "the tuning file is ignored: it was measured on "
        << (level.gpu.empty() ? level.name : level.gpu)
        << ", and this build is for " << (gpu ? StringRef(gpu->name) : "a CPU");
    return;
  }
  if (level.gpu.empty() &&
      llvm::none_of(levelsOf(module), [&](const Target &target) {
        return level.hasVectorsOf(target);
      })) {
    report(loc, Problem::StaleTuning, kTuneAgain)
        << "the tuning file is ignored: it was measured on " << level.name
        << " (" << level.architecture << ", vectors of " << level.vectorBytes
        << " bytes), and this build has no code for such a CPU";
    return;
  }
  auto unused = llvm::find_if(tuning.picks, [&](const auto &entry) {
    return !tuning.obeyed.contains(entry.first);
  });
  if (unused != tuning.picks.end())
    report(loc, Problem::StaleTuning, kTuneAgain)
        << "ignoring " << tuning.picks.size() - tuning.obeyed.size()
        << " of the tuning file's " << tuning.picks.size()
        << " picks, which no kernel has as a candidate; the first is '"
        << unused->second.choice.str() << "' for " << unused->first;
}

} // namespace onnxc
