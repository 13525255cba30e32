// papers.pdf and answers.pdf. `pdf.py` passes the quiz as JSON, so no text is ever read as markup.
#let quiz = json(bytes(sys.inputs.quiz))

#let page-size = if quiz.paper_size == "a4" { (210mm, 297mm) } else { (8.5in, 11in) }
#let margin = 16mm
#let text-width = page-size.at(0) - 2 * margin
#let text-size = if quiz.large { 18pt } else { 11pt }
#let indent = 1.8 * text-size
#let header-gap = 5mm
#let grey = luma(70)
#let thin = 0.4pt + luma(150)
#let boxes-per-group = 5
#let groups-per-row = 2
// If a question's code and choices are side by side, the code gets this share of the width.
#let code-share = 0.53

// Libertinus Serif and DejaVu Sans Mono are built into typst. Large print is easier to read without
// serifs. For other scripts typst tries every installed font, but some have only a part of the
// Arabic script, and letters from two fonts do not join.
#let sans-fonts = if quiz.large { ("Liberation Sans", "Arial") } else { () }
#let fonts = (..sans-fonts, "Libertinus Serif", "Noto Naskh Arabic", "Arial")

#set page(width: page-size.at(0), height: page-size.at(1), header-ascent: header-gap)
#set text(font: fonts, size: text-size, lang: "en")
#set par(leading: 0.55em, spacing: 0.8em)

#let code-scale = 0.86
// The width of every character in the font for code, as a share of its size.
#let character-width = 0.602
#let mono = text.with(font: "DejaVu Sans Mono", size: code-scale * 1em, ligatures: false)

// A line can break only between words, so a very long word gets places to break.
#let wrappable(string) = string.replace(regex("\S{28,}"), word => {
  word.text.clusters().chunks(7).map(array.join).join(sym.zws)
})

// Text in which each part between backticks is code.
#let prose(string) = for (index, part) in string.split("`").enumerate() {
  if calc.odd(index) { mono(part) } else { part }
}

// The rest of a line that is too long is indented, so that it is not read as another statement.
#let program(lines) = {
  set par(hanging-indent: 2em, spacing: 0.55em)
  for line in lines { par(mono(line)) }
}

#let code-width(lines) = calc.max(..lines.map(str.len)) * character-width * code-scale * text-size

#let choice-list(question) = grid(
  columns: (1.7em, 1fr),
  row-gutter: 0.75em,
  ..for choice in question.choices {
    let body = prose(choice.text)
    if quiz.with_answers {
      if choice.is_correct {
        body += [#h(1em)#box(strong[(correct)])]
      } else {
        body += block(above: 0.5em, text(0.9em, grey, prose(choice.explanation)))
      }
    }
    let letter = strong(choice.letter)
    if quiz.with_answers and choice.is_correct {
      letter = box(fill: black, outset: 0.22em, radius: 0.2em, text(white, letter))
    }
    (letter, body)
  }
)

#let question-block(number, question) = {
  let width = text-width - indent
  let lines = question.code.split("\n")
  let fits-beside = (
    not quiz.with_answers
      and code-width(lines) + indent < code-share * width
      and code-width(question.choices.map(choice => choice.text)) + indent < (1 - code-share) * width
  )
  block(
    width: text-width,
    breakable: false,
    above: if quiz.with_answers or quiz.large { 1.2em } else { 2em },
    stroke: (top: thin),
    inset: (top: 0.9em, bottom: 0.3em, left: indent),
    {
      place(dx: -indent, strong[#number.])
      prose(question.prompt)
      if fits-beside {
        grid(columns: (code-share * width, 1fr), program(lines), choice-list(question))
      } else {
        block(below: 1.1em, program(lines))
        choice-list(question)
      }
      if question.reminder != "" {
        block(above: 1em, text(0.9em, grey, [Reminder: #prose(question.reminder)]))
      }
    },
  )
}

// Make the text smaller, if that is needed to fit `body` into `height`.
#let shrink-to-fit(body, height) = {
  let size = text-size
  while measure(text(size, body)).height > height { size *= 0.95 }
  text(size, body)
}

#let answer-strip(questions) = {
  let side = if quiz.large { 16mm } else { 11mm }
  let letters = questions.map(question => if quiz.with_answers { question.correct_letter })
  let groups = letters.enumerate(start: 1).chunks(boxes-per-group).map(group => grid(
    columns: (side,) * group.len(),
    rows: (auto, side * 0.9),
    align: center + horizon,
    stroke: (_, row) => if row == 1 { 0.8pt },
    ..group.map(((number, _)) => pad(bottom: 0.35em, text(0.9em, str(number)))),
    ..group.map(((_, letter)) => text(1.3em, strong(letter))),
  ))
  grid(columns: groups-per-row, column-gutter: 5mm, row-gutter: 3mm, ..groups)
}

#let instructions(paper) = if quiz.with_answers [
  The boxes show the correct answers. Below, each wrong choice is explained.
] else [
  Each question shows PyTorch code. Its result is the value of the last line. Choose one answer
  for each question, and *write its letter in the box* with the question's number.
  #if paper.form != "" [If you have a bubble sheet, fill in *form #paper.form* and your answers there.]
]

#let front-matter(paper) = {
  let form-badge = if paper.form != "" {
    box(stroke: 1.5pt, inset: 0.6em, radius: 0.3em, text(2em, strong[Form #paper.form]))
  }
  grid(
    columns: (1fr, auto),
    column-gutter: 1em,
    align: horizon,
    text(if quiz.large { 1.3em } else { 1.8em }, strong(wrappable(quiz.title))),
    form-badge,
  )
  block(above: 1.2em, instructions(paper))
  block(above: 1.2em, answer-strip(paper.questions))
}

#let page-header(paper, number, count) = {
  let owner = {
    if paper.name != "" { par(text(1.15em, strong(wrappable(paper.name)))) }
    if paper.needs_name { block(inset: (top: 0.8em))[Name: #box(width: 1fr, stroke: (bottom: 0.5pt))] }
    if paper.id != "" { par(wrappable(paper.id)) }
  }
  let code = text(1.25em, strong(mono(paper.code)))
  let form = if paper.form != "" [Form #paper.form, ]
  set par(spacing: 0.6em)
  block(stroke: (bottom: 0.8pt), inset: (bottom: 0.55em), width: text-width, grid(
    columns: (1fr, if paper.form == "" { 7em } else { 11em }),
    column-gutter: 1em,
    align: (left + bottom, right + bottom),
    owner, [#code \ #form;page #number of #count],
  ))
}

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
    text(grey, if quiz.with_answers [This page is blank.] else [There are no questions on this page.])
  }
  context {
    // A long name takes several lines, so each paper has its own top margin.
    let top = 12mm + measure(page-header(paper, 1, 2)).height + header-gap
    set page(margin: (top: top, rest: margin), header: header, background: blank-notice)
    [#metadata(none)#start]
    front-matter(paper)
    for (number, question) in paper.questions.enumerate(start: 1) {
      let body = question-block(number, question)
      // Measuring is slow, and only in large print can a question be taller than a page.
      if quiz.large { shrink-to-fit(body, page-size.at(1) - top - margin) } else { body }
    }
    block(height: 0pt, above: 0pt)[#metadata(none)#end]
    pagebreak(to: "odd", weak: true)
  }
}
