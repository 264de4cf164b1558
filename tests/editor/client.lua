-- Drives `saccade lsp` through Neovim's own client, on text and paths that are not ASCII:
--     SACCADE=target/debug/saccade nvim --headless --clean -c 'luafile tests/editor/client.lua'
local PATIENCE = 60000
local root = vim.fn.tempname() .. " größe"
vim.fn.system({ "cp", "-r", (debug.getinfo(1, "S").source:sub(2):gsub("client.lua$", "project")), root })
local client = vim.lsp.start_client({ cmd = { vim.fn.fnamemodify(vim.env.SACCADE, ":p"), "lsp" }, root_dir = root })

local function open(name)
  vim.cmd("hide buffer " .. vim.fn.bufadd(root .. "/" .. name))
  vim.lsp.buf_attach_client(0, client)
  assert(vim.wait(PATIENCE, function() return vim.lsp.get_client_by_id(client) ~= nil and vim.lsp.get_client_by_id(client).initialized end))
  return vim.api.nvim_get_current_buf()
end

local function text(buffer) return table.concat(vim.api.nvim_buf_get_lines(buffer or 0, 0, -1, true), "\n") end

local function equal(found, expected)
  assert(vim.deep_equal(found, expected), vim.inspect(found) .. " is not " .. vim.inspect(expected))
end

local function has(found, part) assert(found:find(part, 1, true), vim.inspect(found) .. " lacks " .. part) end

-- Puts the cursor where `|` stands in the first occurrence of `marked`.
local function go(marked)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local start = line:find((marked:gsub("|", "")), 1, true)
    if start then return vim.api.nvim_win_set_cursor(0, { number, start + marked:find("|", 1, true) - 2 }) end
  end
  error("no line has " .. marked)
end

local function replace(old, new)
  local whole = text()
  local first, last = whole:find(old, 1, true)
  vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split(whole:sub(1, first - 1) .. new .. whole:sub(last + 1), "\n"))
end

local function ask(method, marked, more)
  if marked then go(marked) end
  local parameters = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more or {})
  local reply = assert(vim.lsp.buf_request_sync(0, "textDocument/" .. method, parameters, PATIENCE))[client]
  return reply.result, reply.error and reply.error.message
end

-- Waits until the diagnostics mark exactly these texts, as Neovim has placed them.
local function marks(expected, buffer)
  local found
  vim.wait(PATIENCE, function()
    found = vim.tbl_map(function(own)
      return (vim.api.nvim_buf_get_lines(buffer or 0, own.lnum, own.lnum + 1, false)[1] or ""):sub(own.col + 1, own.end_col)
    end, vim.diagnostic.get(buffer or 0))
    return vim.deep_equal(found, expected)
  end)
  equal(found, expected)
end

local function places(locations)
  local all = vim.tbl_map(function(item)
    return vim.fn.fnamemodify(item.filename, ":t") .. " " .. item.text:sub(item.col):match("^[%w_]+")
  end, vim.lsp.util.locations_to_items(locations, "utf-16"))
  table.sort(all)
  return all
end

local function hover(marked) return ask("hover", marked).contents.value end

local function completion(marked, label)
  return vim.tbl_filter(function(item) return item.label == label end, (ask("completion", marked)))[1]
end

local tests = {}
local function test(name, body) table.insert(tests, { name, body }) end

test("errors in unsaved text", function()
  replace("sum(table)", "sum(tabel)")
  marks({ "tabel" })
  has(vim.diagnostic.get(0)[1].message, "did you mean `table`")
  replace("sum(tabel)", "table[5, 0]")
  marks({ "table[5, 0]" })
end)

test("errors after a syntax error", function()
  replace("return values;", "return values +;")
  replace("sum(table)", "sum(tabel)")
  marks({ ";", "tabel" })
  has(hover("|area(Disc"), "π r²")
end)

test("an unsaved module is what its users see", function()
  local main = vim.api.nvim_get_current_buf()
  open("Shapes.sac")
  replace("double area(", "double surface(")
  marks({ "area", "area" }, main)
  replace("double surface(", "double area(")
  marks({}, main)
end)

test("hovers", function()
  has(hover("é😀 */ |table"), "float[3,4] table")
  has(hover("sum(|table"), "float[3,4] table")
  has(hover("return |values"), "double[n] values")
  has(hover("); |total"), "double total")
  has(hover("|area(Disc"), "double area(struct Disc disc)\n```\nThe area of a disc: π r².")
  has(hover("use |Shapes"), "Plane figures.")
  has(hover(".|radius"), "double radius")
end)

test("definitions", function()
  equal(places(ask("definition", "|area(Disc")), { "Shapes.sac area" })
  equal(places(ask("definition", "area(|Disc")), { "Shapes.sac Disc" })
  equal(places(ask("definition", ".|radius")), { "Shapes.sac radius" })
  equal(places(ask("definition", "|iota("))[1], "ArrayBasics.sac iota")
  equal(ask("definition", "sum(|table")[1].range.start, { line = 15, character = 14 })
end)

test("references", function()
  local function references(marked) return places(ask("references", marked, { context = { includeDeclaration = true } })) end
  equal(references("|area(Disc"), { "Shapes.sac area", "main.sac area", "main.sac area", "other.sac area" })
  equal(#references("i < |n"), 3)
end)

test("renaming", function()
  vim.lsp.util.apply_workspace_edit(ask("rename", "sum(|table", { newName = "grid" }), "utf-16")
  has(text(), "/* é😀 */ grid = ")
  has(text(), '"é😀 %f\\n", tod(sum(grid))')
  local edit = ask("rename", ".|radius", { newName = "reach" })
  equal(#edit.changes[vim.uri_from_fname(root .. "/Shapes.sac")], 4)
end)

test("a renaming that would break the program is refused", function()
  for marked, why in pairs({ ["sum(|table"] = "`total` already", ["|iota("] = "library", ["int |main"] = "starts" }) do
    has(select(2, ask("rename", marked, { newName = "total" })), why)
  end
  has(select(2, ask("rename", "); |total", { newName = "all_of_it" })), "macro")
  has(select(2, ask("rename", "sum(|table", { newName = "for" })), "not a name")
end)

test("completion adds the missing use", function()
  replace("    return 0;", "    root = sq \n    return 0;")
  equal(completion("= sq| ", "table").additionalTextEdits, nil)
  for _, label in ipairs({ "sqrt", "girth" }) do
    vim.lsp.util.apply_text_edits(completion("= sq| ", label).additionalTextEdits, vim.api.nvim_get_current_buf(), "utf-16")
  end
  has(text(), "use Shapes: { Disc, area, girth };\nuse StdIO: { printf };\nuse Math: { sqrt };\n")
  replace("= sq ", "= Math:: ")
  equal({ completion("Math::| ", "cos").label, completion("Math::| ", "table") }, { "cos" })
  replace("root = Math:: ", "disc = Disc{};\n    disc. ")
  equal(vim.tbl_map(function(item) return item.detail .. " " .. item.label end, (ask("completion", "disc.| "))), { "double radius" })
end)

test("signatures in an unfinished call", function()
  replace("    return 0;", "    x = smoothed([1.0, 2.0],  \n    return 0;")
  local help = ask("signatureHelp", "2.0], | ")
  equal({ help.signatures[1].label, help.activeParameter }, { "double[n] smoothed(double[n] values, int rounds)", 1 })
end)

test("hints at a loop with a dependence", function()
  local range = { start = { line = 0, character = 0 }, ["end"] = { line = 12, character = 0 } }
  local hints = ask("inlayHint", nil, { range = range })
  equal({ #hints, hints[1].position.line }, { 1, 9 })
  has(hints[1].label, "no threads")
end)

test("formatting", function()
  local before = text()
  replace("    /* é😀 */ table = genarray([3, 4]", "/* é😀 */ table=genarray( [3,4]")
  local edits = ask("formatting", nil, { options = { tabSize = 4, insertSpaces = true } })
  vim.lsp.util.apply_text_edits(edits, vim.api.nvim_get_current_buf(), "utf-16")
  equal(text(), before)
end)

local failures = 0
for _, entry in ipairs(tests) do
  local passed, why = xpcall(function()
    open("main.sac")
    vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.fn.readfile(root .. "/main.sac"))
    marks({})
    entry[2]()
  end, debug.traceback)
  io.stdout:write(passed and "ok      " or "FAILED  ", entry[1], passed and "" or "\n" .. why, "\n")
  failures = failures + (passed and 0 or 1)
end
vim.fn.delete(root, "rf")
vim.cmd(failures == 0 and "qall!" or "cquit!")
