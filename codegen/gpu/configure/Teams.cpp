//===- Teams.cpp - Configures the kernels that teams of threads run -------===//
//
// Those are reductions, dot products, softmax, normalization and scatter; see
// kernels/Team.h. Large teams occupy the GPU when there are few items. Small
// ones waste fewer threads on short items, and combine their results sooner.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/Product.h"
#include "codegen/elemental/ReducedAxes.h"
#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

/// `items` pieces of work, which each read `steps` vectors of `width` elements.
struct TeamWork {
  AlgorithmKind algorithm;
  Extent items, steps;
  int64_t width = 1;
  /// In a sum over rows, the vectors that are adjacent in memory belong to
  /// different items. This is how many those are. In a sum along a row it is 1.
  Extent adjacentItems = 1;
  /// How often an item is read if it does not fit its team's registers.
  int64_t passes = 1;
  /// For dot products with compressed weights: how many share an item.
  int64_t compressedColumns = 0;
};

class Teams : public Algorithm {
public:
  Teams(const Workload &workload, TeamWork work)
      : workload(workload), work(std::move(work)) {}

  SmallVector<ConfigAttr> candidates() const override {
    constexpr int64_t kMostThreads = 512, kMostAtOnce = 4;
    int64_t longest =
        std::clamp<int64_t>(work.steps.range().max, 1, kUnbounded);
    SmallVector<ConfigAttr> all;
    for (int64_t interleave : interleaves())
      for (int64_t team = 1;
           team * interleave <= kMostThreads && team < 2 * longest; team *= 2)
        all.push_back(workload.configure(
            {.algorithm = work.algorithm,
             .columns = std::max<int64_t>(work.compressedColumns, 1),
             .team = team,
             .interleave = interleave,
             .width = work.width,
             .unroll = std::min<int64_t>(llvm::divideCeil(longest, team),
                                         kMostAtOnce)}));
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    // The cycles that a warp takes to issue a load and the work on it, or a
    // shuffle; and those that it then waits for the shuffle.
    constexpr double kIssueLoad = 4, kIssueShuffle = 1, kShuffleLatency = 30;
    int64_t threads = Team::threadsInBlock(config);
    auto team = double(config.getTeam()), unroll = double(config.getUnroll());
    double teams = double(threads) / team, warps = double(threads) / kWarpSize;
    double items = sizeAt(sample, work.items),
           steps = sizeAt(sample, work.steps);
    double trips = std::ceil(steps / (team * unroll));
    double passes =
        trips == 1 && work.steps.isConstant() ? 1 : double(work.passes);

    // Each load of a column's scales takes a sector, however small the team.
    double scaleBytes = double(work.compressedColumns * kSectorBytes) / team;
    double loads = std::min(teams, items) * steps *
                   (stepBytes() * uncoalescedPenalty(runBytes(config, trips)) +
                    scaleBytes) /
                   double(workload.gpu.loadRate);
    // Across warps, members meet in shared memory: about one shuffle a warp.
    double shuffles =
        std::log2(team) + team * double(config.getInterleave()) / kWarpSize;
    double issueStep = kIssueLoad + expandedInStep() *
                                        (kInstructionsToExpand + 1) /
                                        kSchedulers;
    double issue = warps * (passes * trips * unroll * issueStep +
                            shuffles * kIssueShuffle);
    double waiting =
        (passes * trips + 1) * kLoadLatency + shuffles * kShuffleLatency;
    return Grid(workload.gpu, std::ceil(items / teams), threads)
        .cycles(passes * loads + issue, waiting);
  }

private:
  double expandedInStep() const {
    return double(work.compressedColumns * work.width);
  }
  double stepBytes() const {
    return work.compressedColumns ? expandedInStep() * kCompressedBytes
                                  : double(workload.bytesOf(work.width));
  }

  /// Enough interleaved teams for a cache line, or as few as fill a sector.
  SmallVector<int64_t> interleaves() const {
    int64_t bytes = workload.bytesOf(work.width);
    int64_t most =
        std::clamp<int64_t>(work.adjacentItems.range().max, 1,
                            std::min(Gpu::kLineBytes / bytes, kWarpSize));
    SmallVector<int64_t> all = {int64_t(llvm::bit_floor<uint64_t>(most))};
    while (all.back() * bytes > kSectorBytes)
      all.push_back(all.back() / 2);
    return all;
  }

  /// The adjacent bytes that neighbouring threads load together.
  double runBytes(ConfigAttr config, double trips) const {
    double bytes =
        stepBytes() / double(std::max<int64_t>(work.compressedColumns, 1));
    if (work.adjacentItems != 1)
      return bytes * double(config.getInterleave());
    // A team that loads its whole row at once ends where the next team begins.
    return trips == 1 ? Gpu::kLineBytes : bytes * double(config.getTeam());
  }

  const Workload &workload;
  TeamWork work;
};

/// A matmul with a team for each result, or for a few of one row. They share
/// no weights, so this is only for so few rows or columns that a tile would be
/// nearly empty.
class DotProducts : public Teams {
public:
  static constexpr int64_t kFew = 4;

  DotProducts(const Workload &workload, TeamWork work)
      : Teams(workload, std::move(work)), product(workload.op) {}

  double cost(ConfigAttr config, const Sample &sample) const override {
    return std::min(sample(product.rows), sample(product.columns)) > kFew
               ? INFINITY
               : Teams::cost(config, sample);
  }

private:
  elemental::Product product;
};

/// Whether the workload may be that thin, and has both operands in the order
/// that dot products read.
bool maySuitDotProducts(const Workload &workload) {
  if (!isa<MatmulOp>(workload.op) || workload.stages.size() > 1 ||
      !packingOf(workload.op))
    return false;
  elemental::Product product(workload.op);
  auto runsAlongDepth = [](Value operand) {
    std::optional<Strided> strided = asStrided(operand);
    return strided && strided->strides.back() == 1;
  };
  return std::min(product.rows.range().min, product.columns.range().min) <=
             DotProducts::kFew &&
         llvm::all_of(workload.op->getOperands(), runsAlongDepth);
}

std::unique_ptr<Algorithm> dotProductsOf(int64_t columns,
                                         const Workload &workload) {
  Value input = workload.op->getOperand(0);
  Extent depth = shapeOf(input).back();
  int64_t width = std::min(workload.widthFor(depth),
                           kChunkBytes / byteWidth(elementTypeOf(input)));
  Extent results = product(shapeOf(workload.op->getResult(0)));
  return std::make_unique<DotProducts>(
      workload, TeamWork{.algorithm = AlgorithmKind::DotProducts,
                         .items = floorDiv(results, columns),
                         .steps = floorDiv(depth, width),
                         .width = width,
                         .compressedColumns =
                             hasCompressedWeights(workload.op) ? columns : 0});
}

} // namespace

std::unique_ptr<Algorithm> createDotProducts(const Workload &workload) {
  return maySuitDotProducts(workload) ? dotProductsOf(1, workload) : nullptr;
}

/// The input is several times as large as a column of compressed weights, so it
/// pays to load it once for four columns.
std::unique_ptr<Algorithm> createQuadDotProducts(const Workload &workload) {
  constexpr int64_t kColumns = 4;
  bool serves = maySuitDotProducts(workload) &&
                hasCompressedWeights(workload.op) &&
                mod(elemental::Product(workload.op).columns, kColumns) == 0;
  return serves ? dotProductsOf(kColumns, workload) : nullptr;
}

std::unique_ptr<Algorithm> createReduction(const Workload &workload) {
  auto op = dyn_cast<ReduceOp>(workload.op);
  if (!op)
    return nullptr;
  ReducedAxes axes(op);
  TeamWork work{AlgorithmKind::Reduce, product(axes.kept),
                product(axes.reduced)};
  if (axes.keepsLastAxis()) {
    work.width = workload.widthFor(axes.rowLength(axes.kept));
    work.items = floorDiv(work.items, work.width);
    work.adjacentItems = floorDiv(axes.rowLength(axes.kept), work.width);
  } else {
    work.width = workload.widthFor(axes.rowLength(axes.reduced));
    work.steps = floorDiv(work.steps, work.width);
  }
  return std::make_unique<Teams>(workload, work);
}

std::unique_ptr<Algorithm> createRowPasses(const Workload &workload) {
  if (!isa<SoftmaxOp, NormalizeOp>(workload.op))
    return nullptr;
  Shape shape = shapeOf(workload.op->getOperand(0));
  Extent length = shape.pop_back_val();
  int64_t width = workload.widthFor(length);
  return std::make_unique<Teams>(workload,
                                 TeamWork{.algorithm = AlgorithmKind::Rows,
                                          .items = product(shape),
                                          .steps = floorDiv(length, width),
                                          .width = width,
                                          .passes = 3});
}

/// An item is a position on the axes that no index tensor moves. Its updates
/// must be applied in order, so they count as one step.
std::unique_ptr<Algorithm> createScatter(const Workload &workload) {
  auto op = dyn_cast<ScatterOp>(workload.op);
  if (!op)
    return nullptr;
  TeamWork work{AlgorithmKind::Scatter, 1, 1};
  for (int64_t axis : op.getAxes())
    if (axis >= 0)
      work.items *= shapeOf(op.getUpdates())[axis];
  return std::make_unique<Teams>(workload, work);
}

} // namespace onnxc::gpu
