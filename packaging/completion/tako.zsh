#compdef tako
_tako() {
  local -a found
  found=(${(f)"$(tako complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (($#found)); then compadd -a found; else _files; fi
}
# Found in $fpath, this file is the function's body; sourced, it is not.
if [[ $funcstack[1] == _tako ]]; then _tako; else compdef _tako tako; fi
