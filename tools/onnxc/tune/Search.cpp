//===- Search.cpp - Finds the quickest candidate of each op ---------------===//

#include "tools/onnxc/tune/Search.h"

#include "tools/onnxc/verify/Divergence.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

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
      std::vector<Attempt> attempts = nextAttempts();
      if (attempts.empty())
        break;
      explore(attempts);
    }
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
  std::vector<Attempt> nextAttempts() {
    std::vector<Attempt> attempts;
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
    return attempts;
  }

  /// Builds the model with `picks`, and times that. The error says why the
  /// build is not fit for use.
  llvm::Expected<Comparison> runTrial(const Picks &picks, size_t rounds) {
    showProgress();
    std::string cause = "it fails";
    ScopedDiagnosticHandler keepCause(loc.getContext(), [&](Diagnostic &error) {
      cause = "it fails: " + error.str();
    });
    std::unique_ptr<Build> build = Build::compile(
        settings.options, std::make_shared<Tuning>(settings.level, picks),
        settings.threads, loc.getContext());
    if (!build)
      return llvm::createStringError(cause);
    FailureOr<std::vector<Data>> actual = build->start(inputs, loc);
    if (failed(actual))
      return llvm::createStringError(cause);
    for (auto [output, expected] : llvm::zip(*actual, outputs))
      if (auto text = differenceOfSums(output, expected, settings.tolerance))
        return llvm::createStringError("it changes output '" + output.name +
                                       "': " + *text);
    showProgress();
    FailureOr<Comparison> result = Comparison::measure(usual, *build, rounds);
    if (failed(result))
      return llvm::createStringError(cause);
    return std::move(*result);
  }

  /// Times all `attempts` in one trial. If that is unfit, halves of them are
  /// tried, to find which is at fault.
  void explore(ArrayRef<Attempt> attempts) {
    Picks picks;
    for (const auto &[subject, pick] : attempts)
      picks[subject->best.op] = pick;
    Seconds start = elapsed();
    llvm::Expected<Comparison> trial = runTrial(picks, kRoundsToExplore);
    if (!trial)
      return bisect(attempts, toString(trial.takeError()));
    trialTime = elapsed() - start;
    outcome.tried += attempts.size();
    for (const auto &[subject, pick] : attempts) {
      Gain &best = subject->best;
      if (Change change = trial->changeOf(best.op);
          change.ratio < best.change.ratio)
        std::tie(best.pick, best.change) = std::tie(pick, change);
    }
  }

  void bisect(ArrayRef<Attempt> attempts, const std::string &cause) {
    if (attempts.size() > 1 && hasTimeForTrial()) {
      size_t half = attempts.size() / 2;
      explore(attempts.take_front(half));
      if (hasTimeForTrial())
        explore(attempts.drop_front(half));
      return;
    }
    outcome.tried += attempts.size();
    for (const auto &[subject, pick] : attempts)
      outcome.faults.push_back({subject->best.op, pick.choice,
                                attempts.size() == 1
                                    ? cause
                                    : "tried together with others, " + cause});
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
      auto trial =
          llvm::expectedToOptional(runTrial(picksOf(gains), kRoundsToConfirm));
      if (!trial)
        continue;
      for (Gain &gain : gains)
        gain.change = trial->changeOf(gain.op);
      outcome.ofModel = trial->changeOfModel();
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
