package process

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// guard needs no process here: Windows kills a job when its last handle closes.
type guard struct{}

func (*guard) start(cmd *exec.Cmd) (group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return group{}, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if len(cmd.Args) == 4 && slices.Equal(cmd.Args, Shell(cmd.Args[3])) {
		cmd.SysProcAttr.CmdLine = `cmd /S /C "` + cmd.Args[3] + `"` // cmd.exe does not undo the usual quoting
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return group{}, errors.Join(err, windows.CloseHandle(job))
	}
	_ = cmd.Process.WithHandle(func(handle uintptr) { // fails only if the command has already exited
		_ = windows.AssignProcessToJobObject(job, windows.Handle(handle))
	})
	return group{id: cmd.Process.Pid, end: sync.OnceFunc(func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
	})}, nil
}

func (*guard) close() {}

type group struct {
	id  int
	end func()
}

func (g group) signal(syscall.Signal) {
	if windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(g.id)) != nil {
		g.end()
	}
}

func (g group) kill()     { g.end() }
func (group) alive() bool { return false }
func (g group) release()  { g.end() }

// ParseSignal accepts any name, because Windows can only send Ctrl-Break.
func ParseSignal(string) (syscall.Signal, error) { return syscall.SIGTERM, nil }

// linkProgram prefers a hard link, since a symbolic one needs a privilege.
func linkProgram(target, link string) error {
	link += ".exe"
	_ = os.Remove(link) // it may be of an older build
	if os.Link(target, link) == nil {
		return nil
	}
	return os.Symlink(target, link)
}

// Detached returns the attributes of a process that outlives this one and its terminal.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}
