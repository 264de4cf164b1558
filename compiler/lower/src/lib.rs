//! With-loop IR to loop IR: schedules and memory.
