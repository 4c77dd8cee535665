//===- Search.cpp - Finds the quickest candidate of each op ---------------===//

#include "tools/onnxc/tune/Search.h"

#include "tools/onnxc/verify/Divergence.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace onnxc::schedule;

namespace onnxc::tune {
namespace {

constexpr size_t kRoundsToExplore = 5, kRoundsToConfirm = 15;
/// An op that takes less of the model's time is left to the cost model.
constexpr double kLeastShare = 0.002;

/// All ops with one signature.
struct Subject {
  /// The quickest so far; at first, the cost model's choice.
  Gain best;
  /// Those of the default build whose time depends on it.
  std::vector<size_t> kernels;
  double seconds = 0;
  /// The most promising first.
  std::deque<Choice> untried;
};

/// One candidate of one subject.
struct Attempt {
  Subject *subject;
  Pick pick;
};
/// The attempts of one trial.
using Batch = std::vector<Attempt>;

/// A build with some picks, against the default one.
struct Trial {
  bool isFit() const { return fault.empty() && succeeded(times); }
  bool improvesOnBest(const Attempt &attempt) const {
    const Gain &best = attempt.subject->best;
    Change change = times->changeOf(best.op);
    return change.isWorthwhile() && change.ratio < best.change.ratio;
  }

  FailureOr<Comparison> times;
  /// What is wrong with the build, as in "it changes output 'y'".
  std::string fault;
};

/// The entry of a survey's map that serves `size`.
template <typename T>
const T &atSize(const std::map<double, T> &bySize, int64_t size) {
  auto found = bySize.lower_bound(double(size));
  return (found == bySize.end() ? std::prev(found) : found)->second;
}

/// All choices but `usual`, by their estimated cost. Estimates err most between
/// algorithms, so the best of each of those comes before the rest.
std::deque<Choice> rank(ArrayRef<Survey::Offer> offers, const Choice &usual,
                        int64_t size) {
  std::multimap<double, Choice> byCost;
  for (const Survey::Offer &offer : offers)
    if (offer.choice != usual)
      byCost.emplace(atSize(offer.cycles, size), offer.choice);
  llvm::StringSet<> algorithms = {usual.algorithm};
  std::deque<Choice> ranked, rest;
  for (const Choice &choice : llvm::make_second_range(byCost))
    (algorithms.insert(choice.algorithm).second ? ranked : rest)
        .push_back(choice);
  llvm::append_range(ranked, rest);
  return ranked;
}

class Search {
public:
  Search(const Settings &settings, Build &usual, ArrayRef<Data> inputs,
         std::vector<Data> outputs, Location loc)
      : settings(settings), usual(usual), inputs(inputs),
        outputs(std::move(outputs)), loc(loc), trialTime(elapsed()) {}

  Outcome run(const std::map<std::string, Survey> &surveys,
              const Times &times) {
    listSubjects(surveys, times);
    while (hasTimeForTrial()) {
      Batch batch = nextBatch();
      if (batch.empty())
        break;
      explore(std::move(batch));
    }
    reportUnclearedSuspects();
    confirm();
    if (settings.options.progress)
      llvm::errs() << "\r\033[K";
    return outcome;
  }

private:
  Seconds elapsed() const { return Clock::now() - settings.start; }

  /// Confirming takes two trials more, with more rounds.
  bool hasTimeForTrial() const {
    return elapsed() + 4 * trialTime < settings.budget;
  }

  void showProgress() const {
    constexpr size_t kWidth = 30;
    if (!settings.options.progress)
      return;
    double share = std::max(elapsed() / settings.budget,
                            double(outcome.tried) / double(outcome.candidates));
    auto filled = size_t(std::min(share, 1.0) * kWidth);
    llvm::errs() << llvm::formatv(
        "\r[{0}{1}] {2:f0} of {3:f0} s, {4} of {5} candidates\033[K",
        std::string(filled, '#'), std::string(kWidth - filled, ' '),
        elapsed().count(), settings.budget.count(), outcome.tried,
        outcome.candidates);
  }

  /// Those that take most time come first.
  void listSubjects(const std::map<std::string, Survey> &surveys,
                    const Times &times) {
    outcome.ofModel.seconds = llvm::sum_of(times, 0.0);
    for (const auto &[op, survey] : surveys) {
      Subject subject;
      subject.best.op = op;
      subject.kernels = kernelsFor({op}, usual.kernels);
      double longest = 0;
      for (size_t number : subject.kernels) {
        const Kernel &kernel = usual.kernels[number];
        subject.seconds += times[number];
        if (llvm::is_contained(kernel.stages, op) && times[number] > longest) {
          longest = times[number];
          subject.best.pick.size = kernel.size;
        }
      }
      if (longest == 0 || survey.defaults.empty() ||
          subject.seconds < kLeastShare * outcome.ofModel.seconds)
        continue;
      int64_t size = subject.best.pick.size;
      subject.best.replaced = atSize(survey.defaults, size);
      subject.untried = rank(survey.offers, subject.best.replaced, size);
      outcome.candidates += subject.untried.size();
      subjects.push_back(std::move(subject));
    }
    llvm::sort(subjects, [](const Subject &a, const Subject &b) {
      return a.seconds > b.seconds;
    });
  }

  /// The next candidate of each subject. Where two share a kernel, a change in
  /// its time could be due to either, so the lesser waits.
  Batch takeUntried() {
    Batch attempts;
    std::set<size_t> claimed;
    for (Subject &subject : subjects) {
      if (subject.untried.empty() ||
          llvm::any_of(subject.kernels,
                       [&](size_t kernel) { return claimed.contains(kernel); }))
        continue;
      claimed.insert(subject.kernels.begin(), subject.kernels.end());
      attempts.push_back(
          {&subject, {subject.untried.front(), subject.best.pick.size}});
      subject.untried.pop_front();
    }
    outcome.tried += attempts.size();
    return attempts;
  }

  Batch nextBatch() {
    Batch batch = urgent.empty() ? takeUntried() : Batch();
    std::deque<Batch> &suspects = urgent.empty() ? deferred : urgent;
    if (batch.empty() && !suspects.empty()) {
      batch = std::move(suspects.front());
      suspects.pop_front();
    }
    return batch;
  }

  Trial runTrial(const Picks &picks, size_t rounds) {
    Trial trial;
    ScopedDiagnosticHandler keepError(loc.getContext(), [&](Diagnostic &error) {
      trial.fault = "fails: " + error.str();
    });
    showProgress();
    std::unique_ptr<Build> build = Build::compile(
        settings.options, std::make_shared<Tuning>(settings.level, picks),
        settings.threads, loc.getContext());
    if (!build)
      return trial;
    FailureOr<std::vector<Data>> actual = build->start(inputs, loc);
    if (failed(actual))
      return trial;
    for (auto [output, expected] : llvm::zip(*actual, outputs))
      if (auto text = differenceOfSums(output, expected, settings.tolerance))
        trial.fault = "changes output '" + output.name + "': " + *text;
    showProgress();
    trial.times = Comparison::measure(usual, *build, rounds);
    return trial;
  }

  /// Times all of `batch` in one trial.
  void explore(Batch batch) {
    Picks picks;
    for (const auto &[subject, pick] : batch)
      picks[subject->best.op] = pick;
    Seconds start = elapsed();
    Trial trial = runTrial(picks, kRoundsToExplore);
    trialTime = elapsed() - start;
    if (!trial.isFit())
      return narrowDown(std::move(batch), trial);
    for (const Attempt &attempt : batch) {
      if (!trial.improvesOnBest(attempt))
        continue;
      Gain &best = attempt.subject->best;
      best.pick = attempt.pick;
      best.change = trial.times->changeOf(best.op);
    }
  }

  /// Splits the `batch` of an unfit trial in two, to find what is at fault.
  /// That takes many trials, so it is urgent only for what might be picked.
  void narrowDown(Batch batch, const Trial &trial) {
    lastFault = trial.fault;
    if (batch.size() == 1) {
      outcome.faults.push_back(llvm::formatv(
          "'{0}' is not picked for {1}, because it {2}",
          batch[0].pick.choice.str(), batch[0].subject->best.op, trial.fault));
      return;
    }
    auto slower = llvm::partition(batch, [&](const Attempt &attempt) {
      return failed(trial.times) || trial.improvesOnBest(attempt);
    });
    bool isMixed = slower != batch.begin() && slower != batch.end();
    auto cut = isMixed ? slower : batch.begin() + std::ssize(batch) / 2;
    (cut <= slower ? urgent : deferred).emplace_back(batch.begin(), cut);
    (cut < slower ? urgent : deferred).emplace_back(cut, batch.end());
  }

  void reportUnclearedSuspects() {
    size_t count = 0;
    for (const Batch &batch : llvm::concat<Batch>(urgent, deferred))
      count += batch.size();
    if (count > 0)
      outcome.faults.push_back(llvm::formatv(
          "{0} candidates are not picked, because a larger --budget is needed "
          "to find which of them {1}",
          count, lastFault));
  }

  /// Times `gains` together. Each was fit alone, but rounding errors add up, so
  /// it drops the smaller ones until the build is fit, if need be all.
  void retime(std::vector<Gain> &gains) {
    auto sortBySaving = [&] {
      llvm::sort(gains, [](const Gain &a, const Gain &b) {
        return a.change.saving() > b.change.saving();
      });
    };
    for (sortBySaving(); !gains.empty(); gains.resize(gains.size() / 2)) {
      Trial trial = runTrial(picksOf(gains), kRoundsToConfirm);
      if (!trial.isFit())
        continue;
      for (Gain &gain : gains)
        gain.change = trial.times->changeOf(gain.op);
      outcome.ofModel = trial.times->changeOfModel();
      return sortBySaving();
    }
  }

  void confirm() {
    std::vector<Gain> &gains = outcome.gains;
    for (const Subject &subject : subjects)
      if (subject.best.change.isWorthwhile())
        gains.push_back(subject.best);
    retime(gains);
    // What goes into the file has been checked as a whole.
    if (std::erase_if(gains, [](const Gain &gain) {
          return !gain.change.isWorthwhile() || !gain.change.isSteady();
        }))
      retime(gains);
    // A kernel may gain at the cost of others, by crowding the caches.
    if (gains.empty() || outcome.ofModel.ratio >= 1) {
      gains.clear();
      outcome.ofModel.ratio = 1;
    }
  }

  const Settings &settings;
  Build &usual;
  ArrayRef<Data> inputs;
  std::vector<Data> outputs;
  Location loc;
  /// How long the last trial took, or else the default build.
  Seconds trialTime;
  std::vector<Subject> subjects;
  /// Parts of unfit trials, to be tried again.
  std::deque<Batch> urgent, deferred;
  std::string lastFault;
  Outcome outcome;
};

} // namespace

Picks picksOf(ArrayRef<Gain> gains) {
  Picks picks;
  for (const Gain &gain : gains)
    picks[gain.op] = gain.pick;
  return picks;
}

FailureOr<Outcome> search(const Settings &settings, Build &usual,
                          const std::map<std::string, Survey> &surveys,
                          ArrayRef<Data> inputs, Location loc) {
  FailureOr<std::vector<Data>> outputs = usual.start(inputs, loc);
  if (failed(outputs))
    return failure();
  FailureOr<Times> times = usual.time();
  if (failed(times))
    return failure();
  return Search(settings, usual, inputs, std::move(*outputs), loc)
      .run(surveys, *times);
}

} // namespace onnxc::tune
