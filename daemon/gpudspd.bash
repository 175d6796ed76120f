# Bash completion for gpudspd. Options come from the program itself.
_gpudspd() {
    local program=$1 word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words
    # Bash splits --log=stderr into three words.
    [ "$before" != = ] || before=${COMP_WORDS[COMP_CWORD - 2]}
    [ "$word" != = ] || word=

    case "$before" in
    --config | --socket) words= ;; # which leaves it to the shell's own completion of file names
    --log) words="syslog stderr" ;;
    *) words="$("$program" --help | sed -nE 's/^  (--[a-z-]+).*/\1/p') --help" ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _gpudspd gpudspd
