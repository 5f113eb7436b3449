package program

import "regexp"

// This file is a table of outside facts: how each interpreter names the script that it runs.

// interpreter says how to find the script among the arguments of a program that runs one.
type interpreter struct {
	// inline has the letters, and inlineOptions the long options, after which the code itself follows.
	inline, inlineOptions string
	// valued has the options whose value is the next argument.
	valued string
	// naming has the options whose value stands for the script, and the subcommands before one.
	naming string
	// switches matches the other options that are known to take no separate value. After an unknown
	// one, an argument is taken for the script only if it looks like one.
	switches *regexp.Regexp
}

var (
	shortSwitches = regexp.MustCompile(`^-[^-]`)
	shell         = interpreter{inline: "cs", valued: "-o -O --rcfile --init-file", switches: regexp.MustCompile(`^-`)}
	node          = interpreter{
		inline: "ep", inlineOptions: "--eval --print eval", naming: "run",
		valued: "-r --require --import --loader --experimental-loader -C --conditions --env-file --title",
	}
	interpreters = map[string]interpreter{
		"python": {inline: "c", valued: "-W -X", naming: "-m", switches: shortSwitches},
		"pypy":   {inline: "c", valued: "-W -X --jit", naming: "-m", switches: shortSwitches},
		"perl":   {inline: "eE", valued: "-I", switches: shortSwitches},
		"ruby":   {inline: "e", valued: "-I -r -C -E", switches: shortSwitches},
		"php":    {inline: "rBRE", valued: "-d -c -z -S -t", switches: shortSwitches},
		"lua":    {inline: "e", valued: "-l", switches: shortSwitches},
		"luajit": {inline: "e", valued: "-l -j", switches: shortSwitches},
		"julia":  {inline: "eE", inlineOptions: "--eval --print", valued: "-t -p -L -J"},
		"java": {
			valued: "-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports --add-reads --source",
			naming: "-jar -m --module", switches: shortSwitches,
		},
		"Rscript": {inline: "e"}, "dotnet": {naming: "exec"}, "mono": {},
		"node": node, "nodejs": node, "deno": node, "bun": node,
		"sh": shell, "bash": shell, "dash": shell, "ash": shell, "zsh": shell, "ksh": shell,
	}

	// taskRunners are the scripts that start a project's program and wait for it, named without their extensions.
	taskRunners = regexp.MustCompile(`^(p?np[mx](-cli)?|yarn(pkg|-[\d.]+)?|corepack|nodemon|tsx|` +
		`cross-env|dotenv|concurrently|run-[sp]|npm-run-all|pm2-runtime|gradle-wrapper|` +
		`org\.gradle\.(wrapper\.GradleWrapperMain|launcher\.GradleMain)|` +
		`org\.codehaus\.plexus\.classworlds\.launcher\.Launcher|` +
		`org\.apache\.maven\.wrapper\.MavenWrapperMain)(\.c?js|\.jar)?$`)

	// scriptName is strict, so that neither code nor a URL's query passes for a script.
	scriptName = regexp.MustCompile(`^[\pL\pN_.][\pL\pN_.+$ -]*$`)
	// looksAsScript matches the usual extensions, and a class of Java's.
	looksAsScript = regexp.MustCompile(`\.(?:[cm]?[jt]sx?|py|pl|rb|php|lua|jl|R|java|dll|exe|sh)$|^(?:[a-z]\w*\.)+[A-Z]\w*$`)
)
