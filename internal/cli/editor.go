package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/xdg"
)

// editText opens text in the user's editor, and passes what was saved to use.
// If that fails, the file is kept, so that no typing is lost.
func editText(cmd *cobra.Command, extension string, text []byte, use func(edited []byte) error) error {
	file, err := os.CreateTemp("", "joust-edit-*"+extension)
	if err != nil {
		return err
	}
	path := file.Name()
	_, err = file.Write(text)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = runEditor(cmd, path)
	}
	if err != nil {
		_ = os.Remove(path)
		return err
	}
	if text, err = textfile.Read(path); err == nil {
		err = use(text)
	}
	if err != nil {
		return &usererr.Error{What: "the edit was not saved", Cause: err, Next: fmt.Sprintf("Your text is in %s.", path)}
	}
	return os.Remove(path)
}

func runEditor(cmd *cobra.Command, path string) error {
	fallback := "vi"
	if runtime.GOOS == "windows" {
		fallback = "notepad"
	}
	editor := cmp.Or(xdg.Setting("EDITOR"), os.Getenv("EDITOR"), fallback)
	argv := process.Shell(editor + " " + process.Quote(path)) // the variable may hold arguments
	if program, err := exec.LookPath(editor); err == nil {
		argv = []string{program, path}
	} else if runtime.GOOS == "windows" { // cmd.exe knows none of that quoting
		argv = append(strings.Fields(editor), path)
	}
	run := exec.CommandContext(cmd.Context(), argv[0], argv[1:]...)
	run.Stdin, run.Stdout, run.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := run.Run(); err != nil {
		return &usererr.Error{What: "the editor " + editor + " failed", Cause: err, Next: "Name another in JOUST_EDITOR or EDITOR."}
	}
	return nil
}
