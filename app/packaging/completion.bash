# shellcheck shell=bash
# Commands and options are read from --help, so they are never out of date.
_tilewright_cli() {
  local program=${1/#\~/$HOME} word=$2 previous=$3 choices=""
  if ((COMP_CWORD == 1)); then
    choices=$("$program" --help 2>/dev/null | sed -nE '/^Subcommands/I,/^Exit/ s/^  ([a-z]+) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^ +(-[a-z], *)?--[a-z-]+' | grep -oE -- '--[a-z-]+')
  else
    case $previous in
      --dtype) choices="f32 tf32 tf32x3 f16 bf16 e4m3 e5m2 i8" ;;
      --layout) choices="nn nt tn tt" ;;
      runners) choices="list add remove test copy" ;;
      --method) choices="after-kernel back-to-back sustained" ;;
      --on) choices="sim gpu" ;;
      --arch) choices=$("$program" cards 2>/dev/null | grep -oE 'sm_[0-9a]+') ;;
      --card) choices=$("$program" cards 2>/dev/null | sed -nE '/ sm_/ { s/  +sm_.*//; s/ /-/g; p }') ;;
    esac
  fi
  # With no match, bash completes a file's name.
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _tilewright_cli tilewright-cli
