# shellcheck shell=bash
# Bash completion for run-op-test. Commands and flags are read from the program's own --help, so
# they are always those of the program at hand.

# The first word of each entry under the heading "Subcommands:".
_run_op_test_commands() {
  "$1" --help 2>/dev/null | sed -nE '/^Subcommands:/I,/^[^ ]/ s/^  ([a-z][a-z-]*).*/\1/p'
}

# One line for each flag of COMMAND: its long name, then its value's type if it takes one.
_run_op_test_flags() {
  "$1" "$2" --help 2>/dev/null |
    sed -nE 's/^ {2,10}(-[a-zA-Z], *)?(--[a-z0-9-]+)( [^ ]+)?.*/\2\3/p'
}

_run_op_test() {
  local program=${1/#\~/$HOME} word=$2 previous=$3 command=run commands flags words=
  commands=$(_run_op_test_commands "$program")
  if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
    command=${COMP_WORDS[1]}
  fi
  flags=$(_run_op_test_flags "$program" "$command")

  COMPREPLY=()
  if [[ $previous == --op ]]; then
    words=$("$program" list 2>/dev/null | sed -nE 's/^ *([a-z0-9_]+)\(.*/\1/p')
  elif [[ $previous == --backend || $previous == --baseline-backend ]]; then
    words="npu python: torch: plugin: files:"
  elif [[ $previous == --fail-on ]]; then
    words="convention imprecise wrong"
  elif [[ $previous == --* && $'\n'$flags == *$'\n'"$previous "* ]]; then
    return # Any other value is left to the shell, which offers files.
  elif [[ $word == -* ]]; then
    words=$(cut -d ' ' -f 1 <<<"$flags")
    if ((COMP_CWORD == 1)); then words+=" --version"; fi
  elif ((COMP_CWORD == 1)); then
    words=$commands
    mapfile -t COMPREPLY < <(compgen -f -- "$word")
  fi
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$words" -- "$word")
  if [[ ${COMPREPLY[0]-} == *: ]]; then compopt -o nospace +o filenames 2>/dev/null; fi
  return 0
}

complete -o default -o filenames -F _run_op_test run-op-test
