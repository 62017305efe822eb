# shellcheck shell=bash
_tako() {
  mapfile -t COMPREPLY < <(tako complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _tako tako
