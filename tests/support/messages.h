// Assertions about what the user is told.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/log.h"

namespace voxwarp::test {

inline testing::AssertionResult mentions(std::string_view text,
                                         std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string_view::npos) {
      return testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
    }
  }
  return testing::AssertionSuccess();
}

/// Whether `action` throws an Error whose message has all the `parts`.
template <class Error = InputError, class Action>
testing::AssertionResult fails_with(const Action& action,
                                    std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const Error& error) {
    return mentions(error.what(), parts);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Collects what is logged while it lives.
class CapturedLog {
 public:
  CapturedLog()
      : previous_(
            set_log_sink([this](Severity, const std::string& line) { text_ += line + "\n"; })) {}
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() { set_log_sink(previous_); }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  LogSink previous_;
};

}  // namespace voxwarp::test
