// Sends files one by one, with progress. Without this file the form posts them all at once.
"use strict";

const form = document.getElementById("upload");
const picker = form.elements.files;
const progress = form.querySelector("progress");
const note = form.querySelector("[role=status]");

function send(method, url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    request.setRequestHeader("X-CSRFToken", form.elements.csrfmiddlewaretoken.value);
    request.upload.onprogress = onProgress;
    request.onloadend = () => {
      if (request.status === 200 && request.response) resolve(request.response);
      else reject(new Error(request.response?.refusal ?? "The upload broke off. Is the file past the size limit?"));
    };
    request.send(body);
  });
}

async function upload(files) {
  const urls = await send("POST", form.action, new URLSearchParams({ scripted: "" }));
  let sentBytes = 0;
  progress.max = files.reduce((sum, file) => sum + file.size, 0) || 1;
  for (const [index, file] of files.entries()) {
    note.textContent = `Sending ${file.name}, ${index + 1} of ${files.length}`;
    const url = `${urls.put}?${new URLSearchParams({ name: file.name })}`;
    await send("PUT", url, file, (event) => (progress.value = sentBytes + event.loaded));
    sentBytes += file.size;
  }
  note.textContent = "Reading the first rows…";
  location.assign(urls.next);
}

function showBusy(isBusy) {
  form.querySelector("button").disabled = isBusy;
  progress.hidden = !isBusy;
  note.className = "help";
  note.textContent = "";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showBusy(true);
  upload([...picker.files]).catch((error) => {
    showBusy(false);
    note.className = "error";
    note.textContent = error.message;
  });
});
form.addEventListener("dragover", (event) => event.preventDefault());
form.addEventListener("drop", (event) => {
  event.preventDefault();
  picker.files = event.dataTransfer.files;
  if (progress.hidden) form.requestSubmit();
});
window.addEventListener("pageshow", () => showBusy(false)); // After the Back button.
