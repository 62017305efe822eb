function __tako_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l found (tako complete -- $words[2..] "$last" 2>/dev/null)
    set -q found[1]; and printf '%s\n' $found; or __fish_complete_path "$last"
end
complete -c tako -f -a '(__tako_complete)'
