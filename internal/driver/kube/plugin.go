package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// pluginTimeout leaves time to log in through a browser.
const pluginTimeout = 3 * time.Minute

// plugin is one run of a kubeconfig's exec credential program. client-go would run it too,
// but cannot stop it, and lets it write over the terminal UI instead of into an error.
type plugin struct {
	config *rest.Config

	mu     sync.Mutex
	stderr []byte // its end
}

// pluginOf returns nil if config needs none. As in kubectl, other credentials win.
func pluginOf(config *rest.Config) *plugin {
	if config.ExecProvider == nil || config.BearerToken+config.BearerTokenFile+config.Username+config.CertFile != "" || len(config.CertData) > 0 {
		return nil
	}
	return &plugin{config: config}
}

// authorize runs the program and puts its credentials in config. The time is zero if they do not expire.
func (p *plugin) authorize(ctx context.Context, config *rest.Config) (expires time.Time, err error) {
	provider := p.config.ExecProvider
	question, err := p.question()
	if err != nil {
		return expires, err
	}
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, provider.Command, provider.Args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = os.Environ(), p, time.Second // a browser that it opens may keep its pipes
	for _, variable := range provider.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, "KUBERNETES_EXEC_INFO="+string(question))
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return expires, errors.New(strings.TrimSpace("it is not on the PATH. " + provider.InstallHint))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return expires, err
	}
	var answer authv1.ExecCredential
	if json.Unmarshal(out, &answer) != nil || answer.Status == nil || answer.Status.Token+answer.Status.ClientCertificateData == "" {
		return expires, errors.New("it printed no ExecCredential with a token or a certificate")
	}
	status := answer.Status
	config.BearerToken, config.CertData, config.KeyData = status.Token, []byte(status.ClientCertificateData), []byte(status.ClientKeyData)
	if status.ExpirationTimestamp != nil {
		expires = status.ExpirationTimestamp.Time
	}
	return expires, nil
}

// question is the same in v1 and v1beta1.
func (p *plugin) question() ([]byte, error) {
	provider := p.config.ExecProvider
	if provider.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode {
		return nil, errors.New("it demands a terminal, which joust cannot give it; set its interactiveMode to IfAvailable")
	}
	var question authv1.ExecCredential
	question.APIVersion, question.Kind = provider.APIVersion, "ExecCredential"
	if provider.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(p.config)
		if err != nil {
			return nil, err
		}
		question.Spec.Cluster = &authv1.Cluster{}
		if err := authv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, question.Spec.Cluster, nil); err != nil {
			return nil, err
		}
	}
	return json.Marshal(question)
}

// Write takes the program's standard error.
func (p *plugin) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stderr = append(p.stderr, text...)
	p.stderr = p.stderr[max(0, len(p.stderr)-1000):]
	return len(text), nil
}

// explain adds the program's own words, which may say where to log in.
func (p *plugin) explain(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if said := strings.Join(strings.Fields(string(p.stderr)), " "); said != "" {
		err = fmt.Errorf("%w, and says: %s", err, said)
	}
	return fmt.Errorf("the plug-in %s: %w", p.config.ExecProvider.Command, err)
}
