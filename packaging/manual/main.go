// Command manual writes the man pages and the shells' completions, for scripts/dist.sh.
//
//	manual DIR VERSION DATE
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/cli"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: manual DIR VERSION DATE")
		os.Exit(2)
	}
	if err := write(os.Args[1], edition{os.Args[2], os.Args[3]}); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string, edition edition) error {
	pages, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(pages, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Commands()
	root.InitDefaultVersionFlag()
	return errors.Join(
		writePages(pages, root, edition),
		root.GenBashCompletionFileV2(filepath.Join(completions, "memcensus.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "memcensus.zsh")),
		root.GenFishCompletionFile(filepath.Join(completions, "memcensus.fish"), true))
}

func writePages(dir string, command *cobra.Command, edition edition) error {
	err := os.WriteFile(filepath.Join(dir, pageName(command)+".1"), []byte(manPage(command, edition)), 0o644)
	for _, sub := range subcommands(command) {
		err = errors.Join(err, writePages(dir, sub, edition))
	}
	return err
}
