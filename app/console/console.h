// Everything that the program tells the user, which all goes to standard error. Standard output
// is left to a command's result. These functions may be called from any thread.
#pragma once

#include <filesystem>
#include <string>

namespace voxwarp {

/// Makes this the sink of core/log.h.
void log_to_console();

/// Also appends the log to `file`, with times, from the first line that this process logged to
/// the error that ends it, if there is one.
void append_log_to(const std::filesystem::path& file);

/// Leaves only warnings and errors: for all processes of a job but the first.
void hide_information();

/// Prints "error: <message>".
void print_error(const std::string& message);

/// The terminal's width, or 0 if standard error is not a terminal that can redraw a line.
int terminal_columns();

/// Keeps `line` below the log on a terminal, in place of the one before. Empty text removes it.
void show_status_line(std::string line);

}  // namespace voxwarp
