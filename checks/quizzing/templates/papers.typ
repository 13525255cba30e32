// papers.pdf and answers.pdf. `pdf.py` passes the quiz as JSON, so no text is ever read as markup.
#let quiz = json(bytes(sys.inputs.quiz))

#let (page-width, page-height) = if quiz.paper_size == "a4" { (210mm, 297mm) } else { (8.5in, 11in) }
#let margin = 16mm
#let header-top = 12mm
#let header-gap = 5mm
#let text-width = page-width - 2 * margin
#let text-size = if quiz.large { 18pt } else { 11pt }
#let code-scale = if quiz.large { 0.9 } else { 0.86 }
// The width of every character in the font for code, as a share of the font's size.
#let character-width = 0.602
// If a question's code and choices are side by side, the code usually gets this share of the width.
#let code-share = 0.5
#let indent = if quiz.large { 2.2 * text-size } else { 1.9 * text-size }
#let boxes-per-group = 5
#let groups-per-row = if quiz.large { 2 } else { 3 }
#let box-width = if quiz.large { 16mm } else { 11mm }
// A name or an id with more characters than this is printed smaller.
#let long-name-length = 50

#set page(width: page-width, height: page-height, header-ascent: header-gap)
// Large print is easier to read without serifs.
#let sans-fonts = if quiz.large { ("Arial", "Liberation Sans", "DejaVu Sans") } else { () }
#set text(font: sans-fonts + quiz.fonts, size: text-size, lang: "en")
#set par(leading: 0.55em, spacing: 0.8em)

// ---------- Text

// This font is built into typst.
#let mono = text.with(font: "DejaVu Sans Mono", size: code-scale * 1em, ligatures: false)

#let aside(body) = if quiz.large { body } else { text(0.9em, luma(60), body) }

// Text in which each part between backticks is code.
#let prose(string) = for (index, part) in string.split("`").enumerate() {
  if calc.odd(index) { mono(part) } else { part }
}

// A name, an id or the title. It is set in the fonts that `fonts.py` has checked. A line breaks only
// between words, so a word that is wider than the line gets places to break.
#let user-text(string) = text(font: quiz.fonts, layout(available => {
  let breakable(word) = if measure(word).width > available.width {
    word.clusters().join(sym.zws)
  } else {
    word
  }
  string.split(" ").map(breakable).join(" ")
}))

// Keep `body` on one page. If it is taller than `height`, make its text smaller.
#let on-one-page(body, height) = {
  let sized(size) = text(size, block(
    width: text-width,
    breakable: false,
    below: 1em,
    inset: (bottom: 1.1em),
    stroke: (bottom: 0.4pt + luma(150)),
    body,
  ))
  let size = text-size
  // Measuring is slow, and only in large print can anything be taller than a page.
  while quiz.large and measure(sized(size)).height > height { size *= 0.95 }
  sized(size)
}

// ---------- A question

// The rest of a line that is too long is indented, so that it is not read as another statement.
// In a row of a tensor, it starts under the row's first element.
#let row-opening = regex("^( +|\w+ = torch.tensor\()\[+")
#let program(lines) = for line in lines {
  let opening = line.match(row-opening)
  let characters = if opening == none { 4 } else { opening.end }
  let hanging-indent = characters * character-width * code-scale * 1em
  par(hanging-indent: hanging-indent, spacing: 0.55em, mono(line))
}

#let code-width(lines) = calc.max(..lines.map(str.len)) * character-width * code-scale * text-size

#let choice-cells(choice) = {
  let (letter, body) = (strong(choice.letter), prose(choice.text))
  if not quiz.with_answers {
    (letter, body)
  } else if choice.is_correct {
    let marked = box(fill: black, outset: 0.22em, radius: 0.2em, text(white, letter))
    (marked, body + h(1em) + box(strong[(correct)]))
  } else {
    (letter, body + block(above: 0.5em, aside(prose(choice.explanation))))
  }
}

#let question-body(number, question) = pad(left: indent, {
  let width = text-width - indent
  let lines = question.code.split("\n")
  let cells = question.choices.map(choice-cells).flatten()
  let choices = grid(columns: (1.7em, 1fr), row-gutter: 0.75em, ..cells)
  let choices-width = indent + code-width(question.choices.map(choice => choice.text))
  let (least, most) = (code-width(lines) + indent, width - choices-width)

  place(dx: -indent, strong[#number.])
  prose(question.prompt)
  // The code's column is from `least` to `most` wide, if the choices fit beside it.
  if least <= most and not quiz.with_answers {
    let code-column = calc.max(least, calc.min(code-share * width, most))
    grid(columns: (code-column, 1fr), program(lines), choices)
  } else {
    block(above: 0.8em, below: 1.2em, program(lines))
    choices
  }
  if question.reminder != "" {
    block(above: 1em, aside[Reminder: #prose(question.reminder)])
  }
})

// ---------- The top of a paper's first page

#let answer-strip(questions) = {
  let letters = questions.map(question => if quiz.with_answers { question.correct_letter })
  let groups = letters.enumerate(start: 1).chunks(boxes-per-group).map(group => grid(
    columns: (box-width,) * group.len(),
    rows: (auto, 0.9 * box-width),
    align: center + horizon,
    stroke: (_, row) => if row == 1 { 0.8pt },
    ..group.map(((number, _)) => pad(bottom: 0.3em, str(number))),
    ..group.map(((_, letter)) => text(1.3em, strong(letter))),
  ))
  grid(columns: groups-per-row, column-gutter: 5mm, row-gutter: 1.2em, ..groups)
}

#let instructions(paper) = if quiz.with_answers [
  The boxes show the correct answers. Each wrong choice is explained below.
] else [
  Each question shows PyTorch code. Its result is the value of the last line. Choose one answer
  for each question, and *write its letter in the box* with the question's number.

  #if paper.form != "" [If you have a bubble sheet, mark *form #paper.form* and your answers on it.]
]

#let front-matter(paper) = {
  let title = text(if quiz.large { 1.3em } else { 1.8em }, strong(user-text(quiz.title)))
  let form-badge = if paper.form != "" {
    box(stroke: 1.5pt, inset: 0.6em, radius: 0.3em, text(2em, strong[Form #paper.form]))
  }
  grid(columns: (1fr, auto), column-gutter: 1em, align: horizon, title, form-badge)
  block(above: 1.2em, instructions(paper))
  block(above: 1.2em, answer-strip(paper.questions))
}

// ---------- The top of every page

#let line-to-write-on = box(width: 1fr, height: 1.6em, stroke: (bottom: 0.5pt))

#let owner(paper) = {
  let shown(string, size) = if string != "" {
    let is-long = string.clusters().len() > long-name-length
    text(if is-long { 0.85em } else { size }, user-text(string))
  }
  strong(shown(paper.name, 1.15em))
  if paper.needs_name [Name: #line-to-write-on]
  if paper.name == "" [#h(0.6em)Id: #box(width: 0.4fr, stroke: (bottom: 0.5pt))]
  shown(paper.id, 1em)
}

#let page-header(paper, number, count) = {
  let code = text(1.25em, strong(mono(paper.code)))
  let form = if paper.form != "" [Form #paper.form, ]
  set par(spacing: 0.6em)
  block(width: text-width, inset: (bottom: 0.55em), stroke: (bottom: 0.8pt), grid(
    // The width is fixed, so that the header has the same height on every page.
    columns: (1fr, if paper.form == "" { 8em } else { 12em }),
    column-gutter: 1em,
    align: (left + bottom, right + bottom),
    owner(paper), [#code \ #form;page #number of #count],
  ))
}

// ---------- The papers

// Each paper starts on an odd page, and is filled up to an even number of pages. So when the file
// is printed on both sides, no sheet has two owners.
#for (index, paper) in quiz.papers.enumerate() {
  let (start, end) = (label("start-" + str(index)), label("end-" + str(index)))
  let header = context {
    let pages-before = locate(start).page() - 1
    let count = locate(end).page() - pages-before
    page-header(paper, here().page() - pages-before, count + calc.rem(count, 2))
  }
  let blank-notice = context if here().page() > locate(end).page() {
    aside[There are no questions on this page.]
  }
  context {
    // A long name takes several lines, so each paper has its own top margin.
    let top = header-top + measure(page-header(paper, 1, 2)).height + header-gap
    let height = page-height - top - margin
    set page(margin: (top: top, rest: margin), header: header, background: blank-notice)
    on-one-page([#metadata(none)#start] + front-matter(paper), height)
    for (number, question) in paper.questions.enumerate(start: 1) {
      let body = question-body(number, question)
      if number == paper.questions.len() { body += [#metadata(none)#end] }
      on-one-page(body, height)
    }
    pagebreak(to: "odd", weak: true)
  }
}
