#include "generator/campaign.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <ranges>
#include <thread>

#include "language/edit.h"
#include "language/syntax.h"
#include "language/text.h"
#include "language/tokens.h"
#include "support/file.h"

namespace tilewright::generator {
namespace {

/// Texts that are one small step simpler.
std::vector<std::string> simplifications(const std::string& text) {
  std::vector<std::string> texts;
  const language::SyntaxTree tree = language::parse(text);
  const auto replace = [&](Span span, std::string with) {
    texts.push_back(language::apply_edits(text, {{span, std::move(with)}}));
  };
  for (const language::StepStatement& step : std::views::reverse(tree.steps)) {
    texts.push_back(language::remove_statement(text, step.span.line));
    for (const language::Argument& argument : step.arguments) {
      if (!argument.keyword.text.empty())
        texts.push_back(language::set_option(text, step.span.line, argument.keyword.text, ""));
    }
  }
  for (const auto& compute : tree.computes) replace(compute.formula.span, "A @ B");
  for (const auto& compute : tree.computes)
    texts.push_back(language::remove_statement(text, compute.span.line));
  for (const auto& value : tree.values) texts.push_back(language::remove_statement(text, value.span.line));
  for (const auto& scalar : tree.scalars) texts.push_back(language::remove_statement(text, scalar.span.line));
  for (const auto& tensor : tree.tensors) {
    texts.push_back(language::remove_statement(text, tensor.span.line));
    replace(language::cover(language::after(tensor.type.span), tensor.span), "");
  }
  for (const auto& size : tree.sizes) {
    texts.push_back(language::set_dynamic(text, size.axis.text, false));
    if (size.value.integer > 1) replace(size.value.span, std::to_string(size.value.integer / 2));
  }
  std::erase(texts, text);
  return texts;
}

void keep(const Campaign& campaign, const std::string& name, const RandomSchedule& schedule,
          const std::string& failure) {
  std::string comment;
  for (const std::string_view line : language::lines_of(failure)) comment += fmt::format("# {}\n", line);
  const Result<void> saved = make_folders(campaign.folder).and_then([&] {
    return save_file(fmt::format("{}/{}.tw", campaign.folder, name), schedule.text + "\n" + comment);
  });
  if (!saved) fmt::print(stderr, "{}\n", saved.error().message());
}

RandomSchedule draw(const Campaign& campaign, std::uint64_t seed) {
  RandomSchedule schedule = random_schedule(seed, campaign.options);
  const std::uint64_t mutations = campaign.mutations > 0 ? 1 + (seed % campaign.mutations) : 0;
  for (std::uint64_t i = 0; i < mutations; ++i) schedule.text = mutated(schedule.text, (seed * 16) + i);
  return schedule;
}

std::string judged(const Judge& judge, const RandomSchedule& schedule) {
  try {
    return judge(schedule);
  } catch (const std::exception& error) {
    return std::string("exception: ") + error.what();
  }
}

}  // namespace

std::string kind_of(const std::string& failure) {
  constexpr std::size_t kTellingWords = 10;
  std::string kind;
  std::size_t words = 0;
  for (const language::Token& token : language::tokenize(failure, 1)) {
    const bool plain = token.kind == language::Token::Kind::Name && token.text.size() > 2 &&
                       std::ranges::none_of(token.text, [](unsigned char c) {
                         return std::isdigit(c) || std::isupper(c) || c == '_';
                       });
    if (plain && words++ < kTellingWords) kind.append(token.text).append(" ");
  }
  return kind;
}

RandomSchedule minimised(RandomSchedule schedule, const Judge& judge) {
  const std::string kind = kind_of(judged(judge, schedule));
  for (bool shrank = true; shrank;) {
    shrank = false;
    std::vector<std::string> candidates = simplifications(schedule.text);
    for (std::size_t i = 0; i < candidates.size();) {
      RandomSchedule candidate = schedule;
      candidate.text = candidates[i];
      if (kind_of(judged(judge, candidate)) != kind) {
        ++i;
        continue;
      }
      schedule = std::move(candidate);
      candidates = simplifications(schedule.text);
      shrank = true;
    }
  }
  return schedule;
}

std::string Tally::summary() const {
  std::string text = fmt::format("{} random schedules, {} on tensor cores: {} failed\n", schedules,
                                 on_tensor_cores, failures);
  for (const auto& [name, kind] : kinds) {
    text += fmt::format("{:5} like seed {}: {}\n", kind.seeds.size(), kind.seeds.front(),
                        kind.example.substr(0, kind.example.find('\n')));
  }
  return text;
}

Campaign campaign_from_environment(int count) {
  Campaign campaign{.count = count};
  if (const char* given = std::getenv("TILEWRIGHT_RANDOM_COUNT"))
    campaign.count = std::max(std::stoi(given), 1);
  if (const char* given = std::getenv("TILEWRIGHT_RANDOM_SEED")) campaign.first_seed = std::stoull(given);
  if (const char* given = std::getenv("TILEWRIGHT_RANDOM_FOLDER")) campaign.folder = given;
  return campaign;
}

Tally run_campaign(const Campaign& campaign, const Judge& judge) {
  std::vector<RandomSchedule> schedules(campaign.count);
  std::vector<std::string> failures(campaign.count);
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int i = next++; i < campaign.count; i = next++) {
      schedules[i] = draw(campaign, campaign.first_seed + i);
      failures[i] = judged(judge, schedules[i]);
      if (!failures[i].empty() && !campaign.folder.empty()) {
        keep(campaign, std::to_string(campaign.first_seed + i), schedules[i], failures[i]);
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int i = 1; i < campaign.threads; ++i) helpers.emplace_back(work);
    work();
  }

  Tally tally{.schedules = campaign.count};
  for (int i = 0; i < campaign.count; ++i) {
    tally.on_tensor_cores += schedules[i].tensor_cores ? 1 : 0;
    if (failures[i].empty()) continue;
    ++tally.failures;
    Tally::Kind& kind = tally.kinds[kind_of(failures[i])];
    kind.seeds.push_back(campaign.first_seed + i);
    if (kind.seeds.size() > 1) continue;
    kind.example = failures[i];
    if (!campaign.minimise || campaign.folder.empty()) continue;
    const RandomSchedule small = minimised(schedules[i], judge);
    keep(campaign, fmt::format("{}.min", kind.seeds[0]), small, judged(judge, small));
  }
  return tally;
}

}  // namespace tilewright::generator
