#!/bin/sh
# Adds this bundle to your applications menu. Run it again after moving the folder.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$data/applications" "$data/icons/hicolor/512x512/apps"
cp "$here/ctn-workbench.png" "$data/icons/hicolor/512x512/apps/"
# A desktop entry escapes twice: once as a string, and once as a command.
program=$(printf '%s' "$here/ctn-gui" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
entry=$data/applications/ctn-workbench.desktop
grep -v '^Exec=' "$here/ctn-workbench.desktop" > "$entry"
printf 'Exec="%s" %%F\n' "$program" >> "$entry"
echo "Added $entry"
